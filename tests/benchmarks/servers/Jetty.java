import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Jetty, embedded by {@code jetty/JettyLauncher.java}. */
final class Jetty extends Server {
    private final Path home;

    Jetty(Path folder) throws IOException {
        super("jetty", folder);
        home = folder.resolve("jetty");
    }

    @Override
    List<String> configure() {
        return hotSpot("-cp", home + ":" + home + "/*", "JettyLauncher", base.toString(), "" + port);
    }

    @Override
    void requestReload(String app) throws IOException {
        new Page("/reload/" + app, "").fetch(port);
    }
}
