package serval.filters;

import java.math.BigInteger;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import serval.text.HeaderValues;

/** A set of IP addresses. */
interface Addresses {
    /** Only such text is given to {@link InetAddress}, which would look anything else up as a name. */
    Pattern LITERAL = Pattern.compile(
            "((25[0-5]|2[0-4]\\d|1?\\d?\\d)\\.){3}(25[0-5]|2[0-4]\\d|1?\\d?\\d)|\\p{XDigit}*:[\\p{XDigit}:.]+");

    /** An IPv6 address, perhaps in brackets or with a zone. */
    Pattern DECORATED = Pattern.compile("(?=\\[.*]$|[^]\\[]*$)\\[?(\\p{XDigit}*:[\\p{XDigit}:.]+)(?:%[\\w.-]+)?]?");

    Pattern WITH_PORT = Pattern.compile("([\\d.]+|\\[.*]):\\d+");

    boolean contains(String address);

    static Addresses matching(String expression) {
        Pattern pattern = Pattern.compile(expression);
        return address -> pattern.matcher(address).matches();
    }

    /** @param ranges such as {@code 10.0.0.0/8, ::1} */
    static Addresses within(String ranges) {
        List<Addresses> all = new ArrayList<>();
        for (String range : HeaderValues.split(ranges, ',')) all.add(range(range));
        return address -> all.stream().anyMatch(range -> range.contains(address));
    }

    private static Addresses range(String text) {
        String[] pieces = text.split("/", 2);
        byte[] base = bytes(pieces[0]);
        int free = base == null
                ? -1
                : pieces.length == 1
                        ? 0
                        : pieces[1].matches("\\d{1,3}") ? base.length * 8 - Integer.parseInt(pieces[1]) : -1;
        if (free < 0) {
            throw new IllegalArgumentException(text + " is not an address range; expected one like 10.0.0.0/8");
        }
        BigInteger network = new BigInteger(1, base).shiftRight(free);
        return address -> {
            byte[] given = bytes(address);
            return given != null
                    && given.length == base.length
                    && new BigInteger(1, given).shiftRight(free).equals(network);
        };
    }

    /** The address as Java writes it, without brackets, zone or port. Text that holds no address stays as it is. */
    static String plain(String text) {
        if (text.indexOf(':') < 0) return text;
        Matcher node = WITH_PORT.matcher(text);
        InetAddress address = parse(node.matches() ? node.group(1) : text);
        return address == null ? text : address.getHostAddress();
    }

    /** Null if the text is no address. */
    static byte[] bytes(String text) {
        InetAddress address = parse(text);
        return address == null ? null : address.getAddress();
    }

    private static InetAddress parse(String text) {
        Matcher decorated = DECORATED.matcher(text);
        String bare = decorated.matches() ? decorated.group(1) : text;
        try {
            return LITERAL.matcher(bare).matches() ? InetAddress.getByName(bare) : null;
        } catch (UnknownHostException malformed) {
            return null;
        }
    }
}
