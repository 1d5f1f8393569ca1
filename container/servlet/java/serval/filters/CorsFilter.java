package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import serval.container.Endpoints;
import serval.text.HeaderValues;

/** Answers preflight requests, and refuses cross-origin requests that its settings do not allow. */
@SuppressWarnings("serial")
public final class CorsFilter extends ConfiguredFilter {
    private List<String> origins;
    private List<String> methods;
    private List<String> headers;
    private List<String> exposed;
    private boolean credentials;
    private int maxAge;
    private boolean decorates;

    @Override
    void configure() throws ServletException {
        origins = list("cors.allowed.origins", "");
        methods = list("cors.allowed.methods", "GET,POST,HEAD,OPTIONS");
        String usual =
                "Origin,Accept,X-Requested-With,Content-Type,Access-Control-Request-Method,Access-Control-Request-Headers";
        headers = lowerCaseList(text("cors.allowed.headers", usual));
        exposed = list("cors.exposed.headers", "");
        credentials = flag("cors.support.credentials", false);
        maxAge = number("cors.preflight.maxage", 1800);
        decorates = flag("cors.request.decorate", true);
        if (credentials && origins.contains("*")) {
            throw invalid("cors.allowed.origins", "a list of origins, since credentials are supported");
        }
    }

    private static List<String> lowerCaseList(String text) {
        return HeaderValues.split(text == null ? "" : text.toLowerCase(Locale.ROOT), ',');
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        String origin = request.getHeader("Origin");
        boolean isCrossOrigin = origin != null && !origin.equalsIgnoreCase(Endpoints.origin(request));
        String announced =
                request.getMethod().equals("OPTIONS") ? request.getHeader("Access-Control-Request-Method") : null;
        boolean isPreflight = isCrossOrigin && announced != null;
        if (!origins.contains("*")) response.addHeader("Vary", "Origin");
        if (isCrossOrigin) {
            boolean isAllowed = (origins.contains("*") || origins.contains(origin))
                    && methods.contains(isPreflight ? announced.trim() : request.getMethod())
                    && (!isPreflight
                            || headers.containsAll(lowerCaseList(request.getHeader("Access-Control-Request-Headers"))));
            if (!isAllowed) {
                response.setContentType("text/plain");
                response.setStatus(HttpServletResponse.SC_FORBIDDEN);
                return;
            }
        }
        if (origins.contains("*") || origins.contains(origin)) {
            response.setHeader("Access-Control-Allow-Origin", origins.contains("*") ? "*" : origin);
            if (credentials) response.setHeader("Access-Control-Allow-Credentials", "true");
            if (!exposed.isEmpty()) response.setHeader("Access-Control-Expose-Headers", String.join(",", exposed));
        }
        if (isPreflight) {
            response.addHeader("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers");
            if (maxAge > 0) response.setIntHeader("Access-Control-Max-Age", maxAge);
            response.setHeader("Access-Control-Allow-Methods", String.join(",", methods));
            if (!headers.isEmpty()) response.setHeader("Access-Control-Allow-Headers", String.join(",", headers));
            return;
        }
        if (decorates) {
            request.setAttribute("cors.isCorsRequest", isCrossOrigin);
            if (isCrossOrigin) request.setAttribute("cors.request.origin", origin);
        }
        chain.doFilter(request, response);
    }
}
