import java.io.IOException;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A server under measurement: its base folder, its process, and what an operator would do to it. */
abstract class Server {
    static final String MAX_HEAP = "512m";
    private static final long START_PATIENCE_MILLIS = 180_000;

    final String name;
    final Path base;
    final Path log;
    final int port = freePort();
    /** Keeps the server on the first core, and so the second free for the load. */
    boolean isPinned;
    private Process process;

    Server(String name, Path folder) throws IOException {
        this.name = name;
        base = folder.resolve("bases").resolve(name);
        log = base.resolve("output.log");
    }

    /** Writes the settings into the base folder, and returns the command that serves it. */
    abstract List<String> configure() throws IOException;

    /** Returns once the app has been stopped and started again. */
    abstract void requestReload(String app) throws IOException;

    /** For a case that reloads. Otherwise no server is made to carry its means of reloading. */
    void allowReload() throws IOException, InterruptedException {}

    /** HotSpot as a careful user sets it up on a small machine. A small first heap saves memory but would cost throughput. */
    final List<String> hotSpot(String... arguments) {
        List<String> command = new ArrayList<>(List.of("java", "-XX:+UseSerialGC", "-Xmx" + MAX_HEAP, isPinned ? "-Xms384m" : "-Xms16m"));
        command.addAll(List.of(arguments));
        return command;
    }

    /** Leaves no app, cache or unpacked archive. */
    final void empty() throws IOException, InterruptedException {
        stop();
        Compare.output(List.of("rm", "-rf", base.toString()));
        Files.createDirectories(base.resolve("webapps"));
    }

    final void deploy(String app, Path war) throws IOException {
        Files.createLink(base.resolve("webapps/" + app + ".war"), war);
    }

    /** Stops the server if it runs. Returns the milliseconds from its launch until all the pages have answered. */
    final double start(Page... pages) throws IOException, InterruptedException {
        stop();
        List<String> command = new ArrayList<>(isPinned ? List.of("taskset", "-c", "0") : List.of());
        command.addAll(configure());
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile());
        long began = System.nanoTime();
        process = builder.start();
        for (Page page : pages) {
            await(page, began);
        }
        return Figures.millisSince(began);
    }

    /** Returns the milliseconds until the page answers again. */
    final double reload(String app, Page page) throws IOException {
        long began = System.nanoTime();
        requestReload(app);
        page.fetch(port);
        return Figures.millisSince(began);
    }

    private void await(Page page, long began) throws IOException, InterruptedException {
        while (true) {
            try {
                page.fetch(port);
                return;
            } catch (IOException notYet) {
                if (!process.isAlive() || Figures.millisSince(began) > START_PATIENCE_MILLIS) {
                    throw notYet;
                }
            }
            // Asking more often would take a core from a slow start.
            Thread.sleep(1 + (long) Figures.millisSince(began) / 100);
        }
    }

    final void stop() throws InterruptedException {
        if (process != null) {
            process.destroy();
            if (!process.waitFor(20, TimeUnit.SECONDS)) {
                process.destroyForcibly().waitFor();
            }
        }
    }

    final double residentMegabytes() throws IOException {
        return status("VmRSS:");
    }

    final double idleMegabytes() throws IOException, InterruptedException {
        Thread.sleep(3000);
        return residentMegabytes();
    }

    /** The most that was resident since the last call. */
    final double peakMegabytes() throws IOException {
        double peak = status("VmHWM:");
        Files.writeString(Path.of("/proc/" + process.pid() + "/clear_refs"), "5");
        return peak;
    }

    private double status(String label) throws IOException {
        String text = Files.readString(Path.of("/proc/" + process.pid() + "/status"));
        return Double.parseDouble(text.substring(text.indexOf(label) + label.length()).strip().split("\\s")[0]) / 1024;
    }

    static int freePort() throws IOException {
        try (ServerSocket free = new ServerSocket(0)) {
            return free.getLocalPort();
        }
    }
}
