import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** As many requests as the server will take, from wrk. */
record Load(Server server, Page page, int connections, Figures figures) {
    /** Checks the body of every answer, which would hold wrk back in a timed run. */
    void warmUp(int seconds) throws IOException, InterruptedException {
        run(seconds, page.expected());
    }

    /** The median of three runs, which count errors and statuses of 400 and above. */
    double requestsPerSecond() throws IOException, InterruptedException {
        double rate = Figures.median(3, () -> run(2, ""));
        page.fetch(server.port);
        return rate;
    }

    /** One run, with no warm-up. */
    double firstRequestsPerSecond() throws IOException, InterruptedException {
        double rate = run(2, "");
        page.fetch(server.port);
        return rate;
    }

    private double run(int seconds, String expected) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(server.isPinned ? List.of("taskset", "-c", "1") : List.of());
        command.addAll(List.of("wrk", "-t1", "-c" + connections, "-d" + (Compare.isShort ? 2 : seconds), "--timeout", "20"));
        if (!page.cookie().isEmpty()) {
            command.addAll(List.of("-H", "Cookie: " + page.cookie()));
        }
        command.addAll(List.of("-s", "tests/benchmarks/servers/count.lua", page.address(server.port), "--", expected));
        String report = Compare.output(command).strip();
        String[] totals = report.substring(report.lastIndexOf('\n') + 1).split(" ");
        figures.failures += Long.parseLong(totals[1]);
        return Double.parseDouble(totals[0]);
    }
}
