package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Locale;

/** Adds the headers for strict transport security, and against framing and content sniffing. */
@SuppressWarnings("serial")
public final class HttpHeaderSecurityFilter extends ConfiguredFilter {
    private String transportSecurity;
    private String frameOptions;
    private boolean blocksSniffing;
    private boolean protectsFromXss;

    @Override
    void configure() throws ServletException {
        transportSecurity = "max-age=" + Math.max(0, number("hstsMaxAgeSeconds", 0))
                + (flag("hstsIncludeSubDomains", false) ? ";includeSubDomains" : "")
                + (flag("hstsPreload", false) ? ";preload" : "");
        if (!flag("hstsEnabled", true)) transportSecurity = null;
        frameOptions = text("antiClickJackingOption", "DENY").toUpperCase(Locale.ROOT);
        if (!List.of("DENY", "SAMEORIGIN", "ALLOW-FROM").contains(frameOptions)) {
            throw invalid("antiClickJackingOption", "DENY, SAMEORIGIN or ALLOW-FROM");
        }
        String framer = text("antiClickJackingUri", "");
        if (frameOptions.equals("ALLOW-FROM")) frameOptions += " " + framer;
        if (!flag("antiClickJackingEnabled", true)) frameOptions = null;
        blocksSniffing = flag("blockContentTypeSniffingEnabled", true);
        protectsFromXss = flag("xssProtectionEnabled", false);
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        if (transportSecurity != null && request.isSecure()) {
            response.setHeader("Strict-Transport-Security", transportSecurity);
        }
        if (frameOptions != null) response.setHeader("X-Frame-Options", frameOptions);
        if (blocksSniffing) response.setHeader("X-Content-Type-Options", "nosniff");
        if (protectsFromXss) response.setHeader("X-XSS-Protection", "1; mode=block");
        chain.doFilter(request, response);
    }
}
