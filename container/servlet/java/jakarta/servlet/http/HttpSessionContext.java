package jakarta.servlet.http;

import java.util.Enumeration;

/** Servlet 6 removed this type. Translated {@code javax} apps name it wherever they implement a session. */
public interface HttpSessionContext {
    HttpSession getSession(String id);

    Enumeration<String> getIds();
}
