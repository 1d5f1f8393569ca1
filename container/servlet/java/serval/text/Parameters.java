package serval.text;

import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;

/** Gathers request parameters, up to a limit on their number. */
public final class Parameters {
    /** Arrays grow by doubling, and are padded with nulls until {@link #toMap}. */
    private final Map<String, String[]> values = new LinkedHashMap<>();

    private final int limit;
    private int count;
    private boolean padded;

    public Parameters(int limit) {
        this.limit = limit;
    }

    public void add(String name, String value) {
        if (++count > limit) throw new Refusal(400, "The request has more than " + limit + " parameters.");
        String[] known = values.putIfAbsent(name, new String[] {value});
        if (known == null) return;
        int used = used(known);
        if (used == known.length) values.put(name, known = Arrays.copyOf(known, 2 * used));
        known[used] = value;
        padded = true;
    }

    private static int used(String[] array) {
        int low = array.length / 2;
        for (int high = array.length; low < high; ) {
            int middle = (low + high) >>> 1;
            if (array[middle] == null) high = middle;
            else low = middle + 1;
        }
        return low;
    }

    public void addQuery(String query) {
        if (query != null) addEncoded(query.getBytes(StandardCharsets.UTF_8), StandardCharsets.UTF_8);
    }

    /** Adds the pairs of a URL-encoded form, which is overwritten. */
    public void addEncoded(byte[] form, Charset charset) {
        for (int start = 0, equals = -1, at = 0; start < form.length; at++) {
            if (at < form.length && form[at] != '&') {
                if (form[at] == '=' && equals < 0) equals = at;
                continue;
            }
            int nameEnd = equals < 0 ? at : equals;
            if (nameEnd > start) {
                add(decode(form, start, nameEnd, charset), equals < 0 ? "" : decode(form, equals + 1, at, charset));
            }
            start = at + 1;
            equals = -1;
        }
    }

    private static String decode(byte[] form, int start, int end, Charset charset) {
        int out = start;
        for (int at = start; at < end; at++) {
            int value = form[at];
            if (value == '+') {
                value = ' ';
            } else if (value == '%') {
                value = at + 2 < end
                        ? Character.digit(form[++at] & 0xff, 16) << 4 | Character.digit(form[++at] & 0xff, 16)
                        : -1;
                if (value < 0) throw new Refusal(400, "A parameter has a malformed percent escape.");
            }
            form[out++] = (byte) value;
        }
        return new String(form, start, out - start, charset);
    }

    public Map<String, String[]> toMap() {
        if (padded) {
            for (Map.Entry<String, String[]> entry : values.entrySet()) {
                entry.setValue(Arrays.copyOf(entry.getValue(), used(entry.getValue())));
            }
        }
        return Collections.unmodifiableMap(values);
    }
}
