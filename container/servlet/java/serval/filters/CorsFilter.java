package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import serval.container.Endpoints;

/** Answers preflight requests, and refuses cross-origin requests that its settings do not allow. */
@SuppressWarnings("serial")
public final class CorsFilter extends ConfiguredFilter {
    private List<String> origins;
    private boolean allowsAnyOrigin;
    private List<String> methods;
    private List<String> headers;
    private List<String> exposed;
    private boolean credentials;
    private int maxAge;
    private boolean decorates;

    @Override
    void configure() throws ServletException {
        origins = list("cors.allowed.origins", "");
        allowsAnyOrigin = text("cors.allowed.origins", "").equals("*");
        methods = list("cors.allowed.methods", "GET,POST,HEAD,OPTIONS");
        String usual =
                "Origin,Accept,X-Requested-With,Content-Type,Access-Control-Request-Method,Access-Control-Request-Headers";
        headers = lowerCaseList(text("cors.allowed.headers", usual));
        exposed = list("cors.exposed.headers", "");
        credentials = flag("cors.support.credentials", false);
        maxAge = number("cors.preflight.maxage", 1800);
        decorates = flag("cors.request.decorate", true);
        if (credentials && allowsAnyOrigin) {
            throw invalid("cors.allowed.origins", "a list of origins, since credentials are supported");
        }
    }

    private static List<String> lowerCaseList(String text) {
        if (text == null || text.isBlank()) return List.of();
        return Stream.of(text.toLowerCase(Locale.ROOT).split(",")).map(String::trim).toList();
    }

    private boolean allows(String origin) {
        return origin == null ? allowsAnyOrigin : (allowsAnyOrigin || origins.contains(origin)) && isOrigin(origin);
    }

    private static boolean isOrigin(String text) {
        try {
            return !text.contains("%")
                    && (text.equals("null") || text.startsWith("file://") || new URI(text).isAbsolute());
        } catch (URISyntaxException malformed) {
            return false;
        }
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        String origin = request.getHeader("Origin");
        boolean isCrossOrigin = origin != null && !origin.equals(Endpoints.origin(request));
        String announced =
                request.getMethod().equals("OPTIONS") ? request.getHeader("Access-Control-Request-Method") : null;
        boolean isPreflight = isCrossOrigin && announced != null;
        if (!allowsAnyOrigin) response.addHeader("Vary", "Origin");
        if (isCrossOrigin) {
            boolean isAllowed = allows(origin)
                    && methods.contains(isPreflight ? announced.trim() : request.getMethod())
                    && (!isPreflight
                            || headers.containsAll(lowerCaseList(request.getHeader("Access-Control-Request-Headers"))));
            if (!isAllowed) {
                response.setContentType("text/plain");
                response.setStatus(HttpServletResponse.SC_FORBIDDEN);
                return;
            }
        }
        if (allows(origin)) {
            response.setHeader("Access-Control-Allow-Origin", allowsAnyOrigin ? "*" : origin);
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
