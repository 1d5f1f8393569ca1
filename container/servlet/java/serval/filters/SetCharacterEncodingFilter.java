package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.Charset;
import serval.text.HeaderValues;

/** Sets the character encoding of requests that name none, or of all. */
@SuppressWarnings("serial")
public final class SetCharacterEncodingFilter extends ConfiguredFilter {
    private String encoding;
    private boolean overrides;

    @Override
    void configure() throws ServletException {
        encoding = text("encoding", null);
        if (encoding != null && !Charset.isSupported(encoding)) throw invalid("encoding", "the name of a charset");
        overrides = flag("ignore", false);
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        boolean isNamed = HeaderValues.parameter(request.getContentType(), "charset") != null;
        if (encoding != null && (overrides || !isNamed)) request.setCharacterEncoding(encoding);
        chain.doFilter(request, response);
    }
}
