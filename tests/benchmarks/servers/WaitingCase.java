import java.io.IOException;
import java.util.List;

/** Hundreds of handlers that wait at once. */
final class WaitingCase {
    private WaitingCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        Page sleep = new Page("/sample/waiting", "slept");
        server.deploy("sample", wars.sample());
        server.isPinned = true;
        server.start(sleep);
        figures.rate("asleep, requests per second", rate(new Load(server, sleep, 512, figures), 12));
        List<String> command = List.of("taskset", "-c", "1", "java", "-XX:TieredStopAtLevel=1", "-cp", System.getProperty("java.class.path"), "Backend");
        Process backend = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try {
            Page ask = new Page("/sample/waiting?" + backend.inputReader().readLine(), "heard 42");
            figures.rate("on a socket, requests per second", rate(new Load(server, ask, 512, figures), 6));
        } finally {
            backend.destroy();
        }
    }

    private static double rate(Load load, int warmUpSeconds) throws IOException, InterruptedException {
        load.warmUp(warmUpSeconds);
        return load.requestsPerSecond();
    }
}
