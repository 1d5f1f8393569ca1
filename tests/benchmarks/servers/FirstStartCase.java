import java.io.IOException;
import java.nio.file.Path;

/** A start in a new base folder, where no server has a cache or an unpacked WAR. */
final class FirstStartCase {
    private FirstStartCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        figures.cost("hello, ms", Figures.median(3, () -> start(server, "hello", wars.hello(), Wars.HELLO)));
        figures.cost("Spring Boot, ms", start(server, "notes", wars.spring(), Wars.SIGN_IN));
    }

    private static double start(Server server, String app, Path war, Page page) throws IOException, InterruptedException {
        server.empty();
        server.deploy(app, war);
        return server.start(page);
    }
}
