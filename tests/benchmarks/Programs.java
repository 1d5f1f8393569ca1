import clojure.java.api.Clojure;
import clojure.lang.IFn;
import com.google.gson.Gson;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.apache.commons.compress.compressors.bzip2.BZip2CompressorOutputStream;
import org.jsoup.Jsoup;
import org.mozilla.javascript.Context;
import org.mozilla.javascript.Script;
import org.mozilla.javascript.Scriptable;
import org.yaml.snakeyaml.Yaml;

/** Usage: Programs NAME SIZE SECONDS ROUNDS. Runs for at least both, and prints the answer and a warm round's milliseconds. */
public final class Programs {
    private static final String SCRIPT = """
        var words = {}, total = 0;
        for (var i = 0; i < size * 20; i++) { var key = "w" + i * 7919 % 1009; words[key] = (words[key] || 0) + Math.sqrt(i); }
        Object.keys(words).sort().forEach(function (key) { total += Math.floor(words[key]) * key.length; });
        total""";
    private static final String FUNCTION = """
        (fn [size] (->> (range (* 20 size)) (map #(mod (* % 7919) 1009)) (filter odd?) frequencies
                        (sort-by (juxt val key)) (reduce (fn [sum [k v]] (+ sum (* k v))) 0)))""";

    private Programs() {}

    public static void main(String[] arguments) throws Exception {
        Callable<Object> round = prepare(arguments[0], Integer.parseInt(arguments[1]));
        long end = System.nanoTime() + Long.parseLong(arguments[2]) * 1_000_000_000;
        List<Double> times = new ArrayList<>();
        Object answer;
        do {
            long began = System.nanoTime();
            answer = round.call();
            times.add((System.nanoTime() - began) / 1e6);
        } while (System.nanoTime() < end || times.size() < Integer.parseInt(arguments[3]));
        List<Double> warm = times.stream().skip(times.size() * 2L / 3).sorted().toList();
        System.out.println(answer + " " + warm.get(warm.size() / 2));
    }

    private static Callable<Object> prepare(String name, int size) {
        List<Map<String, Object>> rows = rows(size);
        switch (name) {
            case "gson":
                Gson gson = new Gson();
                return () -> gson.fromJson(gson.toJson(rows), List.class).hashCode();
            case "snakeyaml":
                return () -> new Yaml().load(new Yaml().dump(rows)).hashCode();
            case "jsoup":
                StringBuilder page = new StringBuilder("<table>");
                rows.forEach(row -> page.append("<tr class=r" + row.get("group") + "><td><a href='/x?a&amp;b'>" + row + "</a>"));
                return () -> Jsoup.parse(page.toString()).select("tr.r3 > td a[href]").outerHtml().hashCode();
            case "bzip2":
                byte[] text = rows.toString().getBytes(StandardCharsets.UTF_8);
                return () -> compressedSize(text);
            case "rhino":
                Context context = Context.enter();
                Scriptable scope = context.initStandardObjects();
                scope.put("size", scope, size);
                Script script = context.compileString(SCRIPT, "script", 1, null);
                return () -> script.exec(context, scope);
            case "clojure":
                IFn function = (IFn) Clojure.var("clojure.core", "load-string").invoke(FUNCTION);
                return () -> function.invoke(size);
            default:
                throw new IllegalArgumentException(name);
        }
    }

    private static List<Map<String, Object>> rows(int size) {
        Random random = new Random(size);
        List<Map<String, Object>> rows = new ArrayList<>();
        while (rows.size() < size) {
            List<Integer> scores = new ArrayList<>(List.of(random.nextInt(100), random.nextInt(10_000)));
            String title = "café " + Long.toString(random.nextLong(), 36);
            rows.add(new TreeMap<>(Map.of("group", rows.size() % 7, "title", title, "scores", scores)));
        }
        return rows;
    }

    private static int compressedSize(byte[] text) throws IOException {
        ByteArrayOutputStream packed = new ByteArrayOutputStream();
        try (OutputStream out = new BZip2CompressorOutputStream(packed, 3)) {
            out.write(text);
        }
        return packed.size();
    }
}
