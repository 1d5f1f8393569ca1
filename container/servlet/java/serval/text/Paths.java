package serval.text;

import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;

/** URL paths and patterns. */
public final class Paths {
    private Paths() {}

    /** Resolves the dot and empty segments of a decoded path. Null if it leads above the root. */
    public static String normalize(String path) {
        if (path.indexOf('\0') >= 0) return null;
        if (path.startsWith("/") && !path.contains("/.") && !path.contains("//")) return path;
        StringBuilder result = new StringBuilder();
        for (String segment : path.split("/")) {
            if (segment.equals("..")) {
                if (result.length() == 0) return null;
                result.setLength(result.lastIndexOf("/"));
            } else if (!segment.isEmpty() && !segment.equals(".")) {
                result.append('/').append(segment);
            }
        }
        return (path.endsWith("/") || result.length() == 0 ? result.append('/') : result).toString();
    }

    public static String encode(String path) {
        StringBuilder encoded = new StringBuilder();
        for (byte b : path.getBytes(StandardCharsets.UTF_8)) {
            if (b > 0 && (Character.isLetterOrDigit(b) || "/-._~!$&'()*+,=:@".indexOf(b) >= 0))
                encoded.append((char) b);
            else
                encoded.append('%')
                        .append("0123456789ABCDEF".charAt(b >> 4 & 15))
                        .append("0123456789ABCDEF".charAt(b & 15));
        }
        return encoded.toString();
    }

    /** What follows the last dot of the last segment, or null. */
    public static String extension(String path) {
        int dot = path.lastIndexOf('.');
        return dot > path.lastIndexOf('/') ? path.substring(dot + 1) : null;
    }

    /** Whether {@code path} is the first {@code length} characters of {@code prefix}, or lies below them. */
    public static boolean isWithin(String path, String prefix, int length) {
        return path.regionMatches(0, prefix, 0, length) && (path.length() == length || path.charAt(length) == '/');
    }

    /** Whether a filter's URL pattern covers the path. */
    public static boolean matches(String pattern, String path) {
        if (pattern.endsWith("/*")) return isWithin(path, pattern, pattern.length() - 2);
        if (pattern.startsWith("*.")) {
            return path.regionMatches(path.length() - pattern.length() + 1, pattern, 1, pattern.length() - 1);
        }
        return pattern.equals("*") || path.equals(pattern.isEmpty() ? "/" : pattern);
    }

    /** Tomcat decodes the patterns that code registers, as it does those of descriptors. A stray percent sign stays. */
    public static String decodePattern(String pattern) {
        if (pattern.indexOf('%') < 0) return pattern;
        try {
            return URLDecoder.decode(pattern.replace("+", "%2B"), StandardCharsets.UTF_8);
        } catch (IllegalArgumentException notEncoded) {
            return pattern;
        }
    }

    public static void checkPatterns(String... patterns) {
        if (patterns == null || patterns.length == 0) throw new IllegalArgumentException("no URL pattern was given");
        for (String pattern : patterns) {
            boolean valid = pattern != null
                    && (pattern.isEmpty()
                            || (pattern.startsWith("*.")
                                    ? pattern.indexOf('/') < 0
                                    : pattern.startsWith("/") && !pattern.contains("*.")));
            if (!valid) {
                throw new IllegalArgumentException(
                        "invalid URL pattern " + pattern + "; expected /exact, /prefix/* or *.extension");
            }
        }
    }
}
