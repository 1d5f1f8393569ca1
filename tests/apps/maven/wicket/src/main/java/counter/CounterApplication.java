package counter;

import org.apache.wicket.protocol.http.WebApplication;

public class CounterApplication extends WebApplication {
    @Override
    public Class<CounterPage> getHomePage() {
        return CounterPage.class;
    }
}
