package faces;

import jakarta.enterprise.context.SessionScoped;
import jakarta.inject.Named;
import java.io.Serializable;

@Named
@SessionScoped
public class Visits implements Serializable {
    private static final long serialVersionUID = 1;

    private int count;

    public int next() {
        return ++count;
    }
}
