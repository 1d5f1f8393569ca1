package serval.text;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Header fields in order. Names are compared without regard to case. */
public final class Headers {
    /** Names at even places, each followed by its value. */
    private String[] fields = new String[8];

    private int end;

    /** Reads the form in which headers cross from the server. */
    public static Headers decode(String text) {
        Headers headers = new Headers();
        String[] lines = text.split("\n", -1);
        for (int i = 0; i + 1 < lines.length; i += 2) headers.add(lines[i], lines[i + 1]);
        return headers;
    }

    /** The form in which headers cross to the server. Line feeds become spaces, so no value can start a header. */
    public String encode() {
        StringBuilder text = new StringBuilder(128);
        for (int i = 0; i < end; i++) text.append(fields[i].replace('\n', ' ')).append('\n');
        return text.toString();
    }

    public void add(String name, String value) {
        if (end == fields.length) fields = Arrays.copyOf(fields, 2 * end);
        fields[end++] = name;
        fields[end++] = value;
    }

    public void remove(String name) {
        remove(name, "");
    }

    /** Removes the fields of that name whose value has the given start. */
    public void remove(String name, String start) {
        int kept = 0;
        for (int i = 0; i < end; i += 2) {
            if (fields[i].equalsIgnoreCase(name) && fields[i + 1].startsWith(start)) continue;
            fields[kept++] = fields[i];
            fields[kept++] = fields[i + 1];
        }
        end = kept;
    }

    public String first(String name) {
        for (int i = 0; i < end; i += 2) {
            if (fields[i].equalsIgnoreCase(name)) return fields[i + 1];
        }
        return null;
    }

    public List<String> all(String name) {
        List<String> values = new ArrayList<>(2);
        for (int i = 0; i < end; i += 2) {
            if (fields[i].equalsIgnoreCase(name)) values.add(fields[i + 1]);
        }
        return values;
    }

    /** Each name once, as it was first spelled. */
    public List<String> names() {
        List<String> names = new ArrayList<>();
        for (int i = 0; i < end; i += 2) {
            int first = 0;
            while (!fields[first].equalsIgnoreCase(fields[i])) first += 2;
            if (first == i) names.add(fields[i]);
        }
        return names;
    }
}
