package unlisted;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestEvent;
import jakarta.servlet.ServletRequestListener;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.annotation.WebFilter;
import java.io.IOException;

/** Answers every request itself, and tells whether the listener has seen it. */
@WebFilter("/*")
public class Guard implements Filter {
    @Override
    public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain) throws IOException {
        response.getWriter().print(request.getAttribute("heard") == null ? "guarded" : "heard");
    }

    /** Only a tag library names it. */
    public static class Listener implements ServletRequestListener {
        @Override
        public void requestInitialized(ServletRequestEvent event) {
            event.getServletRequest().setAttribute("heard", true);
        }
    }
}
