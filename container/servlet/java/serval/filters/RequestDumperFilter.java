package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.Collections;
import java.util.Locale;
import java.util.Set;

/** Logs the line and headers of each request and its response, without the headers that carry credentials. */
@SuppressWarnings("serial")
public final class RequestDumperFilter extends ConfiguredFilter {
    private static final Set<String> SECRET = Set.of("authorization", "proxy-authorization", "cookie", "set-cookie");

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        String query = request.getQueryString() == null ? "" : "?" + request.getQueryString();
        StringBuilder dump = new StringBuilder(
                request.getRemoteAddr() + " " + request.getMethod() + " " + request.getRequestURI() + query);
        for (String name : Collections.list(request.getHeaderNames())) {
            append(dump, name, Collections.list(request.getHeaders(name)));
        }
        try {
            chain.doFilter(request, response);
        } finally {
            dump.append("\nstatus ").append(response.getStatus());
            for (String name : response.getHeaderNames()) append(dump, name, response.getHeaders(name));
            getServletContext().log(dump.toString());
        }
    }

    private static void append(StringBuilder dump, String name, Iterable<String> values) {
        dump.append('\n')
                .append(name)
                .append(": ")
                .append(SECRET.contains(name.toLowerCase(Locale.ROOT)) ? "(hidden)" : String.join(", ", values));
    }
}
