package counter;

import org.apache.wicket.markup.html.WebPage;
import org.apache.wicket.markup.html.basic.Label;
import org.apache.wicket.markup.html.link.Link;

public final class CounterPage extends WebPage {
    private static final long serialVersionUID = 1;

    private int clicks;

    public CounterPage() {
        add(new Label("clicks", () -> clicks + " clicks"));
        add(new Link<Void>("more") {
            private static final long serialVersionUID = 1;

            @Override
            public void onClick() {
                clicks++;
            }
        });
    }
}
