import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Runs a server case on Tomcat, Jetty and Serval in turn, each in a new base folder. */
final class Servers {
    static final Map<String, Case> CASES = new LinkedHashMap<>();

    static {
        CASES.put("hello", HelloCase::run);
        CASES.put("spring", SpringCase::run);
        CASES.put("latency", LatencyCase::run);
        CASES.put("waiting", WaitingCase::run);
        CASES.put("transfer", TransferCase::run);
        CASES.put("connections", ConnectionsCase::run);
        CASES.put("apps", AppsCase::run);
        CASES.put("large-war", LargeWarCase::run);
        CASES.put("first-start", FirstStartCase::run);
    }

    interface Case {
        void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException;
    }

    private Servers() {}

    /** Returns whether every server gave only right answers. */
    static boolean compare(String name, Path folder, boolean withPeers) throws IOException, InterruptedException {
        Wars wars = new Wars(folder);
        Server serval = new Serval(folder);
        Map<String, Figures> columns = new LinkedHashMap<>();
        for (Server server : withPeers ? List.of(new Tomcat(folder), new Jetty(folder), serval) : List.of(serval)) {
            Figures figures = new Figures();
            columns.put(server.name, figures);
            try {
                server.empty();
                CASES.get(name).run(server, wars, figures);
            } catch (IOException failure) {
                System.err.println(name + " failed on " + server.name + " (see " + server.log + "): " + failure);
                figures.failures++;
            } finally {
                server.stop();
            }
        }
        Figures.print(name, columns);
        return columns.values().stream().allMatch(figures -> figures.failures == 0);
    }
}
