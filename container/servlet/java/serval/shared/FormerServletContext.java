package serval.shared;

import jakarta.servlet.Servlet;
import jakarta.servlet.ServletContext;
import java.util.Collections;
import java.util.Enumeration;

/**
 * What {@link ServletContext} had until Servlet 5. The server loads each type as a subtype of its {@code Former}
 * interface.
 */
public interface FormerServletContext {
    default void log(Exception cause, String message) {
        ((ServletContext) this).log(message, cause);
    }

    /** Null, as since Servlet 2.1. */
    default Servlet getServlet(String name) {
        return null;
    }

    default Enumeration<Servlet> getServlets() {
        return Collections.emptyEnumeration();
    }

    default Enumeration<String> getServletNames() {
        return Collections.emptyEnumeration();
    }
}
