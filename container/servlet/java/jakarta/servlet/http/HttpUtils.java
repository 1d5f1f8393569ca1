package jakarta.servlet.http;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import jakarta.servlet.ServletInputStream;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.Hashtable;

/** Servlet 6 removed this class. Translated {@code javax} apps may call it. */
public class HttpUtils {
    public HttpUtils() {}

    public static Hashtable<String, String[]> parseQueryString(String query) {
        if (query == null) throw new IllegalArgumentException("there is no query");
        Hashtable<String, String[]> parameters = new Hashtable<>();
        for (String pair : query.split("&")) {
            if (pair.isEmpty()) continue;
            String[] halves = pair.split("=", 2);
            if (halves.length < 2) throw new IllegalArgumentException("a parameter has no value");
            String name = URLDecoder.decode(halves[0], ISO_8859_1);
            String[] earlier = parameters.getOrDefault(name, new String[0]);
            String[] values = Arrays.copyOf(earlier, earlier.length + 1);
            values[earlier.length] = URLDecoder.decode(halves[1], ISO_8859_1);
            parameters.put(name, values);
        }
        return parameters;
    }

    public static Hashtable<String, String[]> parsePostData(int length, ServletInputStream in) {
        if (length <= 0) return new Hashtable<>();
        if (in == null) throw new IllegalArgumentException("there is no stream");
        try {
            byte[] form = in.readNBytes(length);
            if (form.length < length) throw new IllegalArgumentException("the form is cut short");
            return parseQueryString(new String(form, ISO_8859_1));
        } catch (IOException unreadable) {
            throw new IllegalArgumentException("cannot read the form", unreadable);
        }
    }

    public static StringBuffer getRequestURL(HttpServletRequest request) {
        return request.getRequestURL();
    }
}
