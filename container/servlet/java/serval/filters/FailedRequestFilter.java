package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Refuses a request whose parameters cannot all be read, before the app sees it. */
@SuppressWarnings("serial")
public final class FailedRequestFilter extends ConfiguredFilter {
    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        request.getParameterMap();
        chain.doFilter(request, response);
    }
}
