import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;

/** What one case measured on one server. */
final class Figures {
    private final Map<Row, Double> values = new LinkedHashMap<>();
    /** Requests that got no answer or a wrong one. */
    long failures;

    private enum Better { LESS, MORE, NEITHER }

    private record Row(String name, Better better) {}

    interface Measurement {
        double take() throws IOException, InterruptedException;
    }

    void cost(String name, double value) {
        values.put(new Row(name, Better.LESS), value);
    }

    void rate(String name, double value) {
        values.put(new Row(name, Better.MORE), value);
    }

    /** A figure that is read by itself, and gets no ratio. */
    void note(String name, double value) {
        values.put(new Row(name, Better.NEITHER), value);
    }

    static double median(int rounds, Measurement measurement) throws IOException, InterruptedException {
        double[] samples = new double[Compare.isShort ? 1 : rounds];
        for (int round = 0; round < samples.length; round++) {
            samples[round] = measurement.take();
        }
        Arrays.sort(samples);
        return samples[samples.length / 2];
    }

    static double millisSince(long nanos) {
        return (System.nanoTime() - nanos) / 1e6;
    }

    /** Serval's column is the last. Each ratio is to the peer that is better in that row. */
    static void print(String title, Map<String, Figures> columns) {
        List<Figures> all = List.copyOf(columns.values());
        System.out.printf("%n%-44s", title);
        columns.keySet().forEach(name -> System.out.printf("%11s", name));
        System.out.println();
        for (Row row : all.stream().flatMap(figures -> figures.values.keySet().stream()).distinct().toList()) {
            double[] cells = all.stream().mapToDouble(figures -> figures.values.getOrDefault(row, Double.NaN)).toArray();
            System.out.printf("  %-42s", row.name);
            Arrays.stream(cells).forEach(cell -> System.out.printf(Math.abs(cell) < 100 ? "%11.2f" : "%11.0f", cell));
            double serval = cells[cells.length - 1];
            DoubleStream peers = Arrays.stream(cells, 0, cells.length - 1).filter(Double::isFinite);
            DoubleStream ratios = peers.map(peer -> row.better == Better.MORE ? serval / peer : peer / serval);
            if (row.better != Better.NEITHER) {
                ratios.min().ifPresent(ratio -> System.out.printf("%9.2fx", ratio));
            }
            System.out.println();
        }
        System.out.printf("  %-42s", "failures");
        all.forEach(figures -> System.out.printf("%11d", figures.failures));
        System.out.println();
    }
}
