import java.io.IOException;
import java.io.InputStream;
import java.net.ServerSocket;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Serves one of the example apps from Serval and from Tomcat, with the server on one core and the load on another. */
final class Servers {
    private static final String TOMCAT_SETTINGS = """
        <Server port="-1"><Service name="Catalina">
          <Connector address="127.0.0.1" port="%d" maxKeepAliveRequests="-1"/>
          <Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="%s" autoDeploy="false"/></Engine>
        </Service></Server>""";

    private record Figures(double startMillis, double idleMegabytes, double requestsPerSecond, double loadedMegabytes) {}

    private Servers() {}

    static void compare(Path folder) throws IOException, InterruptedException {
        int port;
        try (ServerSocket free = new ServerSocket(0)) {
            port = free.getLocalPort();
        }
        Path base = folder.resolve("base");
        Path libraries = Files.createDirectories(base.resolve("webapps/hello/WEB-INF/lib"));
        Files.copy(folder.resolve("examples/webapps/hello.jar"), libraries.resolve("hello.jar"), StandardCopyOption.REPLACE_EXISTING);
        Path tomcat = folder.resolve("tomcat");
        Files.writeString(tomcat.resolve("conf/server.xml"), TOMCAT_SETTINGS.formatted(port, base.resolve("webapps")));
        Files.writeString(tomcat.resolve("conf/context.xml"), "<Context><JarScanner scanClassPath='false' scanManifest='false'/></Context>");
        String address = "http://127.0.0.1:" + port + "/hello/";

        Figures peer = measure(address, "java", "-XX:+UseSerialGC", "-Xms16m", "-Xmx512m", "-Dcatalina.home=" + tomcat,
            "-cp", tomcat + "/bin/bootstrap.jar:" + tomcat + "/bin/tomcat-juli.jar", "org.apache.catalina.startup.Bootstrap");
        Figures serval = measure(address, Compare.SERVAL, "run", "--base", base.toString(), "--port", "" + port,
            "--admin-port", "0", "--max-heap", "512m");
        Compare.show("start to first answer ms", peer.startMillis, serval.startMillis, false);
        Compare.show("resident idle MB", peer.idleMegabytes, serval.idleMegabytes, false);
        Compare.show("requests per second", peer.requestsPerSecond, serval.requestsPerSecond, true);
        Compare.show("resident under load MB", peer.loadedMegabytes, serval.loadedMegabytes, false);
    }

    private static Figures measure(String address, String... command) throws IOException, InterruptedException {
        double[] starts = new double[5];
        for (int round = 0; round < starts.length; round++) {
            long began = System.nanoTime();
            Process server = start(address, List.of(command));
            starts[round] = (System.nanoTime() - began) / 1e6;
            stop(server);
        }
        Arrays.sort(starts);
        List<String> pinned = new ArrayList<>(List.of("taskset", "-c", "0"));
        pinned.addAll(List.of(command));
        Process server = start(address, pinned);
        try {
            Thread.sleep(3000);
            double idle = residentMegabytes(server);
            load(address, 20);
            return new Figures(starts[starts.length / 2], idle, load(address, 5), residentMegabytes(server));
        } finally {
            stop(server);
        }
    }

    private static Process start(String address, List<String> command) throws IOException, InterruptedException {
        Process server = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
        for (long end = System.nanoTime() + 30_000_000_000L; ; Thread.sleep(2)) {
            try (InputStream answer = new URL(address).openStream()) {
                answer.readAllBytes();
                return server;
            } catch (IOException notYet) {
                if (!server.isAlive() || System.nanoTime() > end) {
                    stop(server);
                    throw new IOException(command + " did not serve " + address, notYet);
                }
            }
        }
    }

    private static void stop(Process server) throws InterruptedException {
        server.destroy();
        server.waitFor();
    }

    private static double load(String address, int seconds) throws IOException, InterruptedException {
        String report = Compare.output(List.of("taskset", "-c", "1", "wrk", "-t1", "-c64", "-d" + seconds + "s", address));
        if (report.contains("Non-2xx") || report.contains("Socket errors")) {
            throw new IOException("requests failed:\n" + report);
        }
        return figure(report, "Requests/sec:");
    }

    private static double residentMegabytes(Process server) throws IOException {
        return figure(Files.readString(Path.of("/proc/" + server.pid() + "/status")), "VmRSS:") / 1024;
    }

    private static double figure(String text, String label) {
        return Double.parseDouble(text.substring(text.indexOf(label) + label.length()).strip().split("\\s")[0]);
    }
}
