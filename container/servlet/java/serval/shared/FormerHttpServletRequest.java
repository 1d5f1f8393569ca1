package serval.shared;

import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.http.HttpServletRequest;

/** What {@link HttpServletRequest} had until Servlet 5. */
public interface FormerHttpServletRequest {
    default boolean isRequestedSessionIdFromUrl() {
        if (this instanceof ServletRequestWrapper wrapper) {
            return ((FormerHttpServletRequest) wrapper.getRequest()).isRequestedSessionIdFromUrl();
        }
        return ((HttpServletRequest) this).isRequestedSessionIdFromURL();
    }
}
