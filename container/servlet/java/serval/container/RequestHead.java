package serval.container;

import java.io.ByteArrayOutputStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * A view of the bytes in which the server hands a request over. It makes strings only when asked.
 *
 * <p>A fixed part is followed by fields, each with three bytes of length: those numbered below, then for each header
 * its name in lower case and its value.
 */
final class RequestHead {
    static final int SECURE = 1;
    static final int HAS_BODY = 2;
    static final int HAS_QUERY = 4;
    static final int HTTP_1_0 = 8;
    static final int HTTP_2 = 16;
    static final int TLS = 32;
    private static final int MAY_NAME_SESSION = 64;

    static final int REMOTE_PORT = 1;
    static final int LOCAL_PORT = 3;
    static final int TLS_PORT = 5;
    private static final int FORWARDED_HOPS = 7;
    private static final int CONNECTION_ID = 9;
    private static final int FIXED_BYTES = 17;

    private static final int METHOD = 0;
    private static final int PATH = 1;
    static final int URI = 2;
    static final int QUERY = 3;
    static final int AUTHORITY = 4;
    static final int REMOTE_ADDRESS = 5;
    static final int LOCAL_ADDRESS = 6;
    private static final int HEADERS = 7;

    byte[] bytes;
    private int headersStart;

    RequestHead(byte[] bytes) {
        this.bytes = bytes;
    }

    boolean has(int flag) {
        return (bytes[0] & flag) != 0;
    }

    /** Whether the request has a cookie or a path parameter. */
    boolean mayNameSession() {
        return has(MAY_NAME_SESSION);
    }

    int port(int offset) {
        return (int) number(offset, 2);
    }

    /** How many items at the end of {@code X-Forwarded-For} led the server to the remote address. */
    int forwardedHops() {
        return (int) number(FORWARDED_HOPS, 2);
    }

    long connectionId() {
        return number(CONNECTION_ID, 8);
    }

    String method() {
        boolean isGet = length(FIXED_BYTES) == 3
                && bytes[FIXED_BYTES + 3] == 'G'
                && bytes[FIXED_BYTES + 4] == 'E'
                && bytes[FIXED_BYTES + 5] == 'T';
        return isGet ? "GET" : field(METHOD);
    }

    /** Canonical, and relative to the app. */
    String path() {
        return field(PATH);
    }

    String field(int index) {
        return text(start(index), StandardCharsets.UTF_8);
    }

    String header(String name) {
        int value = find(name, headersStart());
        return value < 0 ? null : text(value, StandardCharsets.ISO_8859_1);
    }

    List<String> headers(String name) {
        List<String> values = new ArrayList<>(2);
        for (int value = find(name, headersStart()); value >= 0; value = find(name, next(value))) {
            values.add(text(value, StandardCharsets.ISO_8859_1));
        }
        return values;
    }

    /** The server keeps the headers of one name together. */
    List<String> headerNames() {
        List<String> names = new ArrayList<>();
        for (int at = headersStart(); at < bytes.length; at = next(next(at))) {
            String name = text(at, StandardCharsets.ISO_8859_1);
            if (names.isEmpty() || !names.get(names.size() - 1).equals(name)) names.add(name);
        }
        return names;
    }

    /** The name is in lower case. A null value removes the header. */
    void replaceHeader(String name, String value) {
        ByteArrayOutputStream changed = new ByteArrayOutputStream(bytes.length);
        changed.write(bytes, 0, headersStart());
        for (int at = headersStart(); at < bytes.length; at = next(next(at))) {
            if (!text(at, StandardCharsets.ISO_8859_1).equals(name)) changed.write(bytes, at, next(next(at)) - at);
        }
        for (String field : value == null ? List.<String>of() : List.of(name, value)) {
            for (int shift = 16; shift >= 0; shift -= 8) changed.write(field.length() >> shift);
            changed.writeBytes(field.getBytes(StandardCharsets.ISO_8859_1));
        }
        bytes = changed.toByteArray();
    }

    /** Where the value of the next header with that name starts, or -1. */
    private int find(String name, int from) {
        int wanted = name == null ? -1 : name.length();
        for (int at = from; at < bytes.length; at = next(next(at))) {
            if (length(at) != wanted) continue;
            int same = 0;
            while (same < wanted && lowerCase(name.charAt(same)) == bytes[at + 3 + same]) same++;
            if (same == wanted) return next(at);
        }
        return -1;
    }

    private static int lowerCase(char c) {
        return c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c;
    }

    private int headersStart() {
        if (headersStart == 0) headersStart = start(HEADERS);
        return headersStart;
    }

    private int start(int index) {
        int at = FIXED_BYTES;
        while (index-- > 0) at = next(at);
        return at;
    }

    private int next(int at) {
        return at + 3 + length(at);
    }

    private int length(int at) {
        return (bytes[at] & 0xff) << 16 | (bytes[at + 1] & 0xff) << 8 | bytes[at + 2] & 0xff;
    }

    private String text(int at, Charset charset) {
        return new String(bytes, at + 3, length(at), charset);
    }

    private long number(int offset, int count) {
        long value = 0;
        for (int i = 0; i < count; i++) value = value << 8 | bytes[offset + i] & 0xff;
        return value;
    }
}
