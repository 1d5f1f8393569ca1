package serval.shared;

import jakarta.servlet.ServletResponseWrapper;
import jakarta.servlet.http.HttpServletResponse;

/**
 * What {@link HttpServletResponse} had until Servlet 5. A wrapper passes the call on, since its new method may call the
 * old.
 */
public interface FormerHttpServletResponse {
    default String encodeUrl(String url) {
        return wrapped() != null ? wrapped().encodeUrl(url) : ((HttpServletResponse) this).encodeURL(url);
    }

    default String encodeRedirectUrl(String url) {
        return wrapped() != null
                ? wrapped().encodeRedirectUrl(url)
                : ((HttpServletResponse) this).encodeRedirectURL(url);
    }

    default void setStatus(int status, String message) {
        if (wrapped() != null) wrapped().setStatus(status, message);
        else ((HttpServletResponse) this).setStatus(status);
    }

    private FormerHttpServletResponse wrapped() {
        return this instanceof ServletResponseWrapper wrapper
                ? (FormerHttpServletResponse) wrapper.getResponse()
                : null;
    }
}
