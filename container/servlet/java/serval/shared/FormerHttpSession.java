package serval.shared;

import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionContext;
import java.util.Collections;
import java.util.Enumeration;

/** What {@link HttpSession} had until Servlet 5. */
public interface FormerHttpSession {
    default Object getValue(String name) {
        return ((HttpSession) this).getAttribute(name);
    }

    default String[] getValueNames() {
        return Collections.list(((HttpSession) this).getAttributeNames()).toArray(new String[0]);
    }

    default void putValue(String name, Object value) {
        ((HttpSession) this).setAttribute(name, value);
    }

    default void removeValue(String name) {
        ((HttpSession) this).removeAttribute(name);
    }

    /** It shows no session, as since Servlet 2.1. */
    default HttpSessionContext getSessionContext() {
        return new HttpSessionContext() {
            @Override
            public HttpSession getSession(String id) {
                return null;
            }

            @Override
            public Enumeration<String> getIds() {
                return Collections.emptyEnumeration();
            }
        };
    }
}
