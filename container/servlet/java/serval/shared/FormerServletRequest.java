package serval.shared;

import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestWrapper;

/** What {@link ServletRequest} had until Servlet 5. */
public interface FormerServletRequest {
    default String getRealPath(String path) {
        if (this instanceof ServletRequestWrapper wrapper) {
            return ((FormerServletRequest) wrapper.getRequest()).getRealPath(path);
        }
        return ((ServletRequest) this).getServletContext().getRealPath(path);
    }
}
