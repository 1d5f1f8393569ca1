package serval.text;

import java.io.UnsupportedEncodingException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Takes header values apart. */
public final class HeaderValues {
    private HeaderValues() {}

    /** Splits at each separator outside quotes, and trims. Empty pieces are left out. */
    public static List<String> split(String text, char separator) {
        List<String> pieces = new ArrayList<>(4);
        boolean quoted = false;
        for (int start = 0, at = 0; start < text.length(); at++) {
            char c = at < text.length() ? text.charAt(at) : separator;
            if (c == '"') {
                quoted = !quoted;
            } else if (quoted && c == '\\' && at + 1 < text.length()) {
                at++;
            } else if (c == separator && (!quoted || at == text.length())) {
                String piece = text.substring(start, at).trim();
                if (!piece.isEmpty()) pieces.add(piece);
                start = at + 1;
            }
        }
        return pieces;
    }

    /** Whether the value, without its parameters, is {@code token}. */
    public static boolean is(String value, String token) {
        if (value == null) return false;
        int end = value.indexOf(';');
        return (end < 0 ? value : value.substring(0, end)).trim().equalsIgnoreCase(token);
    }

    /** The unquoted parameter of a value like {@code text/html; charset="utf-8"}, or null. */
    public static String parameter(String value, String name) {
        if (value == null || value.indexOf(';') < 0) return null;
        for (String piece : split(value, ';')) {
            if (isParameter(piece, name)) {
                return unquote(piece.substring(piece.indexOf('=') + 1).trim());
            }
        }
        return null;
    }

    public static String withoutParameter(String value, String name) {
        StringBuilder rest = new StringBuilder();
        for (String piece : split(value, ';')) {
            if (!isParameter(piece, name)) {
                rest.append(rest.length() == 0 ? "" : ";").append(piece);
            }
        }
        return rest.toString();
    }

    private static boolean isParameter(String piece, String name) {
        int equals = piece.indexOf('=');
        return equals > 0 && piece.substring(0, equals).trim().equalsIgnoreCase(name);
    }

    /** A backslash escapes only a quote or a backslash: some clients send Windows paths as they are. */
    private static String unquote(String text) {
        if (text.length() < 2 || text.charAt(0) != '"' || !text.endsWith("\"")) return text;
        StringBuilder plain = new StringBuilder();
        for (int at = 1; at < text.length() - 1; at++) {
            if (text.charAt(at) == '\\' && at + 2 < text.length() && "\"\\".indexOf(text.charAt(at + 1)) >= 0) at++;
            plain.append(text.charAt(at));
        }
        return plain.toString();
    }

    /** The languages of {@code Accept-Language} headers, most wanted first; the server's own if they name none. */
    public static List<Locale> locales(List<String> headers) {
        List<Locale> locales = new ArrayList<>();
        List<Double> weights = new ArrayList<>();
        for (String item : split(String.join(",", headers), ',')) {
            int end = item.indexOf(';');
            Locale locale = Locale.forLanguageTag(
                    (end < 0 ? item : item.substring(0, end)).trim().replace('_', '-'));
            double weight = weight(parameter(item, "q"));
            if (!(weight > 0) || locale.getLanguage().isEmpty()) continue;
            int place = weights.size();
            while (place > 0 && weights.get(place - 1) < weight) place--;
            weights.add(place, weight);
            locales.add(place, locale);
        }
        if (locales.isEmpty()) locales.add(Locale.getDefault());
        return locales;
    }

    private static double weight(String text) {
        try {
            return text == null ? 1 : Double.parseDouble(text);
        } catch (NumberFormatException malformed) {
            return 0;
        }
    }

    public static Charset charset(String name) throws UnsupportedEncodingException {
        if ("UTF-8".equalsIgnoreCase(name)) return StandardCharsets.UTF_8;
        try {
            return Charset.forName(name);
        } catch (IllegalArgumentException unknown) {
            throw new UnsupportedEncodingException(name);
        }
    }
}
