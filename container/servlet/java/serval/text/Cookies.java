package serval.text;

import jakarta.servlet.http.Cookie;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import serval.bridge.Native;

/** Reads {@code Cookie} headers and writes {@code Set-Cookie} ones, by RFC 6265. */
public final class Cookies {
    private static final int MOST_COOKIES = 500;

    private Cookies() {}

    /** Names at even places, each followed by its value. */
    public static List<String> pairs(List<String> headers) {
        List<String> pairs = new ArrayList<>();
        for (String header : headers) {
            for (String pair : header.split(";")) {
                int equals = pair.indexOf('=');
                pairs.add((equals < 0 ? pair : pair.substring(0, equals)).trim());
                pairs.add(equals < 0 ? "" : pair.substring(equals + 1).trim());
            }
        }
        return pairs;
    }

    /** Null if there are none. Those with a name that the API does not allow are left out. */
    public static Cookie[] parse(List<String> headers) {
        List<String> pairs = pairs(headers);
        if (pairs.size() > 2 * MOST_COOKIES) {
            throw new Refusal(400, "The request has more than " + MOST_COOKIES + " cookies.");
        }
        List<Cookie> cookies = new ArrayList<>();
        for (int i = 0; i < pairs.size(); i += 2) {
            String value = new String(pairs.get(i + 1).getBytes(StandardCharsets.ISO_8859_1), StandardCharsets.UTF_8);
            try {
                cookies.add(new Cookie(pairs.get(i), value));
            } catch (IllegalArgumentException ignored) {
                // Another site on the same domain may have set it.
            }
        }
        return cookies.isEmpty() ? null : cookies.toArray(new Cookie[0]);
    }

    /** @param sameSite for a cookie that does not say; may be null */
    public static String format(Cookie cookie, String sameSite) {
        String value = cookie.getValue() == null ? "" : cookie.getValue();
        boolean quoted = value.length() > 1 && value.startsWith("\"") && value.endsWith("\"");
        check(cookie, quoted ? value.substring(1, value.length() - 1) : value, " \",;\\");
        StringBuilder header = new StringBuilder(96).append(cookie.getName()).append('=');
        header.append(new String(value.getBytes(StandardCharsets.UTF_8), StandardCharsets.ISO_8859_1));
        int age = cookie.getMaxAge();
        if (age >= 0) {
            header.append("; Max-Age=").append(age);
            header.append("; Expires=")
                    .append(Native.formatDate(age == 0 ? 0 : System.currentTimeMillis() + age * 1000L));
        }
        for (Map.Entry<String, String> attribute : cookie.getAttributes().entrySet()) {
            String name = attribute.getKey();
            String setting = attribute.getValue();
            boolean isFlag = name.equalsIgnoreCase("Secure")
                    || name.equalsIgnoreCase("HttpOnly")
                    || name.equalsIgnoreCase("Partitioned");
            boolean isPlace = name.equalsIgnoreCase("Path") || name.equalsIgnoreCase("Domain");
            if (name.equalsIgnoreCase("Max-Age")
                    || isFlag && setting.equalsIgnoreCase("false")
                    || isPlace && setting.isEmpty()) continue;
            check(cookie, setting, ";");
            header.append("; ").append(name);
            if (!isFlag && !setting.isEmpty()) header.append('=').append(setting);
        }
        if (sameSite != null && cookie.getAttribute("SameSite") == null) {
            header.append("; SameSite=").append(sameSite);
        }
        return header.toString();
    }

    private static void check(Cookie cookie, String text, String forbidden) {
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c < ' ' || c == 0x7f || forbidden.indexOf(c) >= 0) {
                throw new IllegalArgumentException(
                        "cookie " + cookie.getName() + " holds the forbidden character with code " + (int) c);
            }
        }
    }
}
