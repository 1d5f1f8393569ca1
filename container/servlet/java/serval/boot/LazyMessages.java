package serval.boot;

import java.util.Locale;
import java.util.ResourceBundle;

/**
 * Stands in for {@link ResourceBundle} in the classes of the Servlet API.
 *
 * <p>They load their error messages as they initialize, which takes a quarter of all the classes that a start needs.
 * This loads the messages when one is wanted.
 */
public final class LazyMessages {
    /** The loader of the API. */
    static volatile ClassLoader source;

    private final String name;

    private LazyMessages(String name) {
        this.name = name;
    }

    public static LazyMessages getBundle(String name) {
        return new LazyMessages(name);
    }

    public String getString(String key) {
        return ResourceBundle.getBundle(name, Locale.getDefault(), source).getString(key);
    }
}
