package serval.bridge;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * A value in a tree that the server has encoded, such as an app's model. Scalars are held as text.
 *
 * <p>A value is a tag byte and a four-byte count, followed by that many bytes, values, or pairs of values.
 */
public final class Node {
    private static final Node ABSENT = new Node(null, Collections.emptyList(), Collections.emptyMap());
    private static final int TEXT = 1;
    private static final int LIST = 2;

    private final String text;
    private final List<Node> items;
    private final Map<String, Node> fields;

    private Node(String text, List<Node> items, Map<String, Node> fields) {
        this.text = text;
        this.items = items;
        this.fields = fields;
    }

    public static Node decode(byte[] encoded) {
        return decode(encoded, new int[1]);
    }

    private static Node decode(byte[] bytes, int[] position) {
        int at = position[0];
        int tag = bytes[at];
        int count =
                bytes[at + 1] << 24 | (bytes[at + 2] & 0xff) << 16 | (bytes[at + 3] & 0xff) << 8 | bytes[at + 4] & 0xff;
        position[0] = at + 5;
        if (tag == TEXT) {
            position[0] += count;
            return new Node(new String(bytes, at + 5, count, StandardCharsets.UTF_8), ABSENT.items, ABSENT.fields);
        }
        if (tag == 0) return ABSENT;
        if (tag == LIST) {
            List<Node> items = new ArrayList<>(count);
            while (count-- > 0) items.add(decode(bytes, position));
            return new Node(null, items, ABSENT.fields);
        }
        Map<String, Node> fields = new LinkedHashMap<>();
        while (count-- > 0) fields.put(decode(bytes, position).text, decode(bytes, position));
        return new Node(null, ABSENT.items, fields);
    }

    public boolean isPresent() {
        return this != ABSENT;
    }

    /** Every field of an absent value is absent. A name that the server did not write is a fault of the program. */
    public Node get(String name) {
        Node field = this == ABSENT ? ABSENT : fields.get(name);
        if (field == null) throw new IllegalArgumentException("no field " + name + " among " + fields.keySet());
        return field;
    }

    public Map<String, Node> fields() {
        return fields;
    }

    public List<Node> items() {
        return items;
    }

    public List<Node> items(String name) {
        return get(name).items;
    }

    /** Null if absent. */
    public String text() {
        return text;
    }

    public String text(String name) {
        return get(name).text;
    }

    public String text(String name, String fallback) {
        String value = text(name);
        return value == null ? fallback : value;
    }

    public boolean flag(String name) {
        return "true".equals(text(name));
    }

    public long number(String name, long fallback) {
        String value = text(name);
        return value == null ? fallback : Long.parseLong(value);
    }

    public String[] texts(String name) {
        List<Node> list = items(name);
        String[] texts = new String[list.size()];
        for (int i = 0; i < texts.length; i++) texts[i] = list.get(i).text;
        return texts;
    }

    /** A new map of the named field's own fields. */
    public Map<String, String> table(String name) {
        Map<String, String> table = new LinkedHashMap<>();
        for (Map.Entry<String, Node> field : get(name).fields.entrySet()) {
            table.put(field.getKey(), field.getValue().text);
        }
        return table;
    }
}
