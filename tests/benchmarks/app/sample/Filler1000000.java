package sample;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A class file of ordinary size. Copies under other numbers fill the generated WARs. */
public record Filler1000000(String name, List<String> tags, Map<String, Long> totals) {
    public String describe() {
        return name + tags.stream().map(tag -> tag + "=" + totals.getOrDefault(tag, 0L)).collect(Collectors.joining(", "));
    }
}
