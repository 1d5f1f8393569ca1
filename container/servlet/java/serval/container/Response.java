package serval.container;

import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.ServletResponseWrapper;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UnsupportedEncodingException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import serval.bridge.Native;
import serval.text.Cookies;
import serval.text.HeaderValues;
import serval.text.Headers;

/**
 * The response as an app sees it. Its type and length are kept apart from the other headers, which most responses lack.
 */
public final class Response implements HttpServletResponse {
    private static final String CONTENT_TYPE = "Content-Type";
    private static final String CONTENT_LENGTH = "Content-Length";
    /** The headers that describe the answer that an app meant to give. */
    private static final String[] OF_THE_CONTENT = {
        "Accept-Ranges",
        "Content-Disposition",
        "Content-Language",
        "Content-Location",
        "Content-Range",
        "ETag",
        "Expires",
        "Last-Modified",
        "Location",
        "Trailer",
        "Upgrade"
    };

    private final Exchange exchange;
    private final Output output;
    private int status = SC_OK;
    private Headers headers;
    /** Without its charset. */
    private String mediaType;

    private String encoding;
    /** Whether the app chose the encoding itself, so that a locale does not change it. */
    private boolean encodingIsChosen;

    private Locale locale;
    private boolean streamTaken;
    private PrintWriter writer;
    private TextEncoder encoder;
    private boolean errorPending;
    private String errorMessage;
    private Supplier<Map<String, String>> trailers;

    Response(Exchange exchange) {
        this.exchange = exchange;
        output = new Output(exchange, this);
    }

    /** The container's response beneath any wrappers, or null if there is none. */
    static Response beneath(ServletResponse response) {
        while (response instanceof ServletResponseWrapper wrapper) response = wrapper.getResponse();
        return response instanceof Response own ? own : null;
    }

    Output output() {
        return output;
    }

    String encodeHeaders() {
        return headers == null ? null : headers.encode();
    }

    /** The trailer fields in the form for the server, or null. */
    String trailers() {
        if (trailers == null || isBodiless()) return null;
        Headers fields = new Headers();
        Map<String, String> supplied = trailers.get();
        if (supplied != null) {
            for (Map.Entry<String, String> field : supplied.entrySet()) fields.add(field.getKey(), field.getValue());
        }
        return fields.encode();
    }

    boolean isBodiless() {
        return !allowsBody() || exchange.request.getMethod().equals("HEAD");
    }

    boolean allowsBody() {
        return status >= SC_OK && status != SC_NO_CONTENT && status != SC_RESET_CONTENT && status != SC_NOT_MODIFIED;
    }

    boolean isErrorPending() {
        return errorPending;
    }

    String errorMessage() {
        return errorMessage;
    }

    void markError(int code, String message) {
        status = code;
        errorMessage = message;
        errorPending = output.suspended = true;
    }

    /** Gives the head of a response whose session has failed. Unless {@code keep} is set, the app's own is dropped. */
    void refuse(int code, boolean keep) {
        if (!keep) {
            reopen(true);
            for (String name : OF_THE_CONTENT) headers().remove(name);
            // They may speak of a login or a logout that has not happened.
            headers().remove("Set-Cookie");
            exchange.restoreSessionCookie();
            status = code;
            setContentType("text/html;charset=utf-8");
        }
        headers().remove("Cache-Control");
        headers.add("Cache-Control", "no-store");
        if (code == SC_SERVICE_UNAVAILABLE && headers.first("Retry-After") == null) headers.add("Retry-After", "1");
    }

    /** Makes the response writable again for an error page, unless part of it has been sent. */
    boolean reopen(boolean afterFailure) {
        if (output.isCommitted()) return false;
        errorPending = output.suspended = false;
        if (afterFailure) {
            // As on Tomcat, the app's headers hold for the error page too. It may show what must not be cached.
            Headers kept = headers;
            reset();
            if (kept != null) headers = kept;
        } else {
            clearBody();
        }
        // With it, no client could read the page.
        if (headers != null) headers.remove("Content-Encoding");
        return true;
    }

    private void clearBody() {
        output.discard();
        output.length = -1;
        output.holdsText = streamTaken = false;
        writer = null;
        encoder = null;
    }

    /** Redirects a request for a folder to the same path with a slash at its end. */
    static void redirectToFolder(HttpServletResponse response, String encodedPath, String query) throws IOException {
        response.sendRedirect(response.encodeRedirectURL(encodedPath + "/" + (query == null ? "" : "?" + query)));
    }

    /** Sets a cookie in place of any of the same name. It works during an include too, as a session needs it to. */
    void replaceCookie(Cookie cookie) {
        output.lock.enter();
        try {
            if (output.lock.excludesThisThread()) return;
            if (headers != null) headers.remove("Set-Cookie", cookie.getName() + "=");
            headers().add("Set-Cookie", Cookies.format(cookie, exchange.app.sameSite));
        } finally {
            output.lock.leave();
        }
    }

    private Headers headers() {
        if (headers == null) headers = new Headers();
        return headers;
    }

    private void checkUncommitted() {
        if (isCommitted()) throw new IllegalStateException("the response has been committed");
    }

    @Override
    public boolean isCommitted() {
        return output.suspended || output.isCommitted() || output.lock.excludesThisThread();
    }

    @Override
    public String getCharacterEncoding() {
        if (encoding != null) return encoding;
        String usual = exchange.app.context.getResponseCharacterEncoding();
        return usual != null ? usual : "ISO-8859-1";
    }

    @Override
    public void setCharacterEncoding(String name) {
        output.lock.enter();
        try {
            if (isCommitted() || writer != null) return;
            encoding = name;
            encodingIsChosen = name != null;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public String getContentType() {
        return mediaType == null || encoding == null ? mediaType : mediaType + ";charset=" + encoding;
    }

    @Override
    public void setContentType(String type) {
        output.lock.enter();
        try {
            if (isCommitted()) return;
            String charset = HeaderValues.parameter(type, "charset");
            mediaType = charset == null ? type : HeaderValues.withoutParameter(type, "charset");
            if (type == null || charset != null && !charset.isEmpty()) setCharacterEncoding(charset);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public ServletOutputStream getOutputStream() {
        output.lock.enter();
        try {
            if (output.lock.excludesThisThread()) return output;
            if (writer != null) throw new IllegalStateException("getWriter() has already been called for this response");
            streamTaken = true;
            return output;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public PrintWriter getWriter() throws UnsupportedEncodingException {
        output.lock.enter();
        try {
            if (output.lock.excludesThisThread()) return new PrintWriter(output);
            if (writer != null) return writer;
            if (streamTaken) throw new IllegalStateException("getOutputStream() has already been called for this response");
            String name = getCharacterEncoding();
            encoder = new TextEncoder(output, HeaderValues.charset(name));
            if (!isCommitted()) encoding = name;
            output.holdsText = true;
            return writer = new PrintWriter(encoder);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void setContentLength(int length) {
        setContentLengthLong(length);
    }

    @Override
    public void setContentLengthLong(long length) {
        output.lock.enter();
        try {
            if (!isCommitted()) output.setLength(length);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void setBufferSize(int size) {
        output.lock.enter();
        try {
            if (isCommitted() || !output.isEmpty()) {
                throw new IllegalStateException("the buffer size cannot change once content has been written");
            }
            output.bufferSize = Math.max(size, output.bufferSize);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public int getBufferSize() {
        return output.bufferSize;
    }

    @Override
    public void flushBuffer() throws IOException {
        output.flush();
    }

    @Override
    public void resetBuffer() {
        output.lock.enter();
        try {
            checkUncommitted();
            output.discard();
            if (encoder != null) encoder.reset();
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void reset() {
        output.lock.enter();
        try {
            checkUncommitted();
            clearBody();
            status = SC_OK;
            headers = null;
            mediaType = encoding = null;
            encodingIsChosen = false;
            locale = null;
            trailers = null;
            exchange.restoreSessionCookie();
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void setLocale(Locale newLocale) {
        output.lock.enter();
        try {
            if (isCommitted()) return;
            locale = newLocale;
            setHeader("Content-Language", locale == null ? null : locale.toLanguageTag());
            if (!encodingIsChosen && writer == null) {
                encoding = locale == null ? null : exchange.app.context.encodingFor(locale);
            }
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public Locale getLocale() {
        return locale != null ? locale : Locale.getDefault();
    }

    @Override
    public void addCookie(Cookie cookie) {
        output.lock.enter();
        try {
            if (!isCommitted()) headers().add("Set-Cookie", Cookies.format(cookie, exchange.app.sameSite));
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public String encodeURL(String url) {
        return url == null ? null : exchange.tracking().encode(url);
    }

    @Override
    public String encodeRedirectURL(String url) {
        return encodeURL(url);
    }

    @Override
    public void sendError(int code) {
        sendError(code, null);
    }

    @Override
    public void sendError(int code, String message) {
        output.lock.enter();
        try {
            // An informational status is no answer: the real one is still to come.
            if (code < SC_OK) return;
            resetBuffer();
            markError(code, message);
        } finally {
            output.lock.leave();
        }
    }

    /** A relative location stays relative, which keeps it right behind a proxy. */
    @Override
    public void sendRedirect(String location, int code, boolean clearBuffer) {
        output.lock.enter();
        try {
            checkUncommitted();
            if (location == null) throw new IllegalArgumentException("a redirect needs a location");
            if (clearBuffer) resetBuffer();
            output.length = -1;
            status = code;
            setHeader("Location", location);
            output.suspended = true;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void setHeader(String name, String value) {
        output.lock.enter();
        try {
            if (name == null || isCommitted() || setSpecial(name, value)) return;
            if (headers != null) headers.remove(name);
            if (value != null) headers().add(name, value);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void addHeader(String name, String value) {
        output.lock.enter();
        try {
            if (name != null && value != null && !isCommitted() && !setSpecial(name, value)) {
                headers().add(name, value);
            }
        } finally {
            output.lock.leave();
        }
    }

    private boolean setSpecial(String name, String value) {
        if (name.equalsIgnoreCase(CONTENT_TYPE)) {
            setContentType(value);
        } else if (name.equalsIgnoreCase(CONTENT_LENGTH)) {
            try {
                setContentLengthLong(value == null ? -1 : Long.parseLong(value.trim()));
            } catch (NumberFormatException notALength) {
                setContentLengthLong(-1);
            }
        } else {
            // Framing is the server's business.
            return name.equalsIgnoreCase("Transfer-Encoding");
        }
        return true;
    }

    @Override
    public void setDateHeader(String name, long date) {
        setHeader(name, Native.formatDate(date));
    }

    @Override
    public void addDateHeader(String name, long date) {
        addHeader(name, Native.formatDate(date));
    }

    @Override
    public void setIntHeader(String name, int value) {
        setHeader(name, Integer.toString(value));
    }

    @Override
    public void addIntHeader(String name, int value) {
        addHeader(name, Integer.toString(value));
    }

    @Override
    public void setStatus(int code) {
        output.lock.enter();
        try {
            if (!isCommitted()) status = code;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public int getStatus() {
        return status;
    }

    @Override
    public boolean containsHeader(String name) {
        return getHeader(name) != null;
    }

    @Override
    public String getHeader(String name) {
        output.lock.enter();
        try {
            if (CONTENT_TYPE.equalsIgnoreCase(name)) return getContentType();
            if (CONTENT_LENGTH.equalsIgnoreCase(name)) return output.length < 0 ? null : Long.toString(output.length);
            return headers == null ? null : headers.first(name);
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public Collection<String> getHeaders(String name) {
        output.lock.enter();
        try {
            List<String> values = headers == null ? new ArrayList<>() : headers.all(name);
            if (values.isEmpty() && containsHeader(name)) values.add(getHeader(name));
            return values;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public Collection<String> getHeaderNames() {
        output.lock.enter();
        try {
            List<String> names = headers == null ? new ArrayList<>() : headers.names();
            if (mediaType != null) names.add(CONTENT_TYPE);
            if (output.length >= 0) names.add(CONTENT_LENGTH);
            return names;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void setTrailerFields(Supplier<Map<String, String>> supplier) {
        output.lock.enter();
        try {
            checkUncommitted();
            if (exchange.request.head.has(RequestHead.HTTP_1_0)) {
                throw new IllegalStateException("HTTP/1.0 has no trailer fields");
            }
            trailers = supplier;
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public Supplier<Map<String, String>> getTrailerFields() {
        return trailers;
    }
}
