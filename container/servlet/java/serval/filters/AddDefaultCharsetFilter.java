package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.io.IOException;
import java.nio.charset.Charset;
import serval.text.HeaderValues;

/** Gives a charset to text responses that name none, so that browsers do not guess. */
@SuppressWarnings("serial")
public final class AddDefaultCharsetFilter extends ConfiguredFilter {
    private String encoding;

    @Override
    void configure() throws ServletException {
        encoding = text("encoding", "");
        if (encoding.isEmpty() || encoding.equalsIgnoreCase("default")) encoding = "ISO-8859-1";
        if (encoding.equalsIgnoreCase("system")) {
            encoding = Charset.defaultCharset().name();
        }
        if (!Charset.isSupported(encoding)) throw invalid("encoding", "the name of a charset, default or system");
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        chain.doFilter(request, new HttpServletResponseWrapper(response) {
            private String charset = encoding;

            @Override
            public void setCharacterEncoding(String name) {
                super.setCharacterEncoding(name);
                if (name != null) charset = name;
            }

            @Override
            public void setContentType(String type) {
                boolean lacksCharset =
                        type != null && type.startsWith("text/") && HeaderValues.parameter(type, "charset") == null;
                super.setContentType(lacksCharset ? type + ";charset=" + charset : type);
            }

            @Override
            public void setHeader(String name, String value) {
                if ("Content-Type".equalsIgnoreCase(name)) setContentType(value);
                else super.setHeader(name, value);
            }

            @Override
            public void addHeader(String name, String value) {
                if ("Content-Type".equalsIgnoreCase(name)) setContentType(value);
                else super.addHeader(name, value);
            }
        });
    }
}
