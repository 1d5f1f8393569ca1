import java.io.IOException;
import java.util.List;

/** A JSON page at a fixed rate that every server can keep up. */
final class LatencyCase {
    private static final String RATE = "10000";

    private LatencyCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        Page page = Wars.rows("sample");
        server.deploy("sample", wars.sample());
        server.isPinned = true;
        server.start(page);
        new Load(server, page, 64, figures).warmUp(12);
        // The client's heap is large enough that it never collects.
        String[] report = Compare.output(List.of("taskset", "-c", "1", "java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmn1g",
            "-Xmx2g", "-cp", System.getProperty("java.class.path"), "FixedRate", "" + server.port, page.path(), page.expected(), RATE,
            Compare.isShort ? "2" : "8")).split(" ");
        figures.failures += Long.parseLong(report[0]);
        figures.cost("p50 ms at " + RATE + " a second", Double.parseDouble(report[1]));
        figures.cost("p99 ms", Double.parseDouble(report[2]));
        figures.cost("p99.9 ms", Double.parseDouble(report[3]));
    }
}
