import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.eclipse.jetty.ee11.webapp.WebAppContext;
import org.eclipse.jetty.server.Handler;
import org.eclipse.jetty.server.Request;
import org.eclipse.jetty.server.Response;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.server.ServerConnector;
import org.eclipse.jetty.server.handler.ContextHandler;
import org.eclipse.jetty.server.handler.ContextHandlerCollection;
import org.eclipse.jetty.util.Callback;
import org.eclipse.jetty.util.thread.QueuedThreadPool;

/** Usage: JettyLauncher BASE PORT. Embedded, Jetty starts sooner than from its distribution, and reloads at /reload/APP. */
public final class JettyLauncher extends Handler.Abstract {
    private final ContextHandlerCollection contexts = new ContextHandlerCollection();
    private final Map<String, WebAppContext> apps = new HashMap<>();
    private final Path base;

    private JettyLauncher(Path base) {
        this.base = base;
    }

    public static void main(String[] arguments) throws Exception {
        JettyLauncher launcher = new JettyLauncher(Path.of(arguments[0]));
        Server server = new Server(new QueuedThreadPool(1024));
        ServerConnector connector = new ServerConnector(server);
        connector.setHost("127.0.0.1");
        connector.setPort(Integer.parseInt(arguments[1]));
        connector.setAcceptQueueSize(4096);
        connector.setIdleTimeout(60_000);
        server.addConnector(connector);
        try (Stream<Path> wars = Files.list(launcher.base.resolve("webapps"))) {
            for (Path war : wars.toList()) {
                launcher.add(war.getFileName().toString().replace(".war", ""));
            }
        }
        launcher.contexts.addHandler(new ContextHandler(launcher, "/reload"));
        server.setHandler(launcher.contexts);
        server.start();
    }

    private WebAppContext add(String name) throws Exception {
        WebAppContext app = new WebAppContext(base + "/webapps/" + name + ".war", "/" + name);
        // The unpacked WAR is kept for the next start, as Tomcat keeps its own.
        app.setTempDirectory(Files.createDirectories(base.resolve("work").resolve(name)).toFile());
        app.setTempDirectoryPersistent(true);
        apps.put(name, app);
        contexts.addHandler(app);
        return app;
    }

    @Override
    public boolean handle(Request request, Response response, Callback callback) throws Exception {
        String name = Request.getPathInContext(request).substring(1);
        apps.get(name).stop();
        contexts.removeHandler(apps.get(name));
        WebAppContext app = add(name);
        app.start();
        contexts.manage(app);
        callback.succeeded();
        return true;
    }
}
