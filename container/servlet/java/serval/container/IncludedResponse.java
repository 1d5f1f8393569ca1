package serval.container;

import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.nio.charset.Charset;
import java.util.Locale;

/** The response as an included servlet sees it: it may write, and its changes to status and headers are ignored. */
public final class IncludedResponse extends HttpServletResponseWrapper {
    IncludedResponse(HttpServletResponse response) {
        super(response);
    }

    @Override
    public void reset() {}

    @Override
    public void setBufferSize(int size) {}

    @Override
    public void setCharacterEncoding(String name) {}

    @Override
    public void setCharacterEncoding(Charset charset) {}

    @Override
    public void setContentLength(int length) {}

    @Override
    public void setContentLengthLong(long length) {}

    @Override
    public void setContentType(String type) {}

    @Override
    public void setLocale(Locale locale) {}

    @Override
    public void setStatus(int code) {}

    @Override
    public void addCookie(Cookie cookie) {}

    @Override
    public void setHeader(String name, String value) {}

    @Override
    public void addHeader(String name, String value) {}

    @Override
    public void setDateHeader(String name, long date) {}

    @Override
    public void addDateHeader(String name, long date) {}

    @Override
    public void setIntHeader(String name, int value) {}

    @Override
    public void addIntHeader(String name, int value) {}

    @Override
    public void sendError(int code) {}

    @Override
    public void sendError(int code, String message) {}

    @Override
    public void sendRedirect(String location) {}

    @Override
    public void sendRedirect(String location, int code) {}

    @Override
    public void sendRedirect(String location, boolean clearBuffer) {}

    @Override
    public void sendRedirect(String location, int code, boolean clearBuffer) {}
}
