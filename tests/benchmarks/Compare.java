import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Runs each benchmark on Serval and on its peer. A ratio above 1 means that Serval is ahead. */
public final class Compare {
    static final String SERVAL = System.getenv("SERVAL");
    private static final List<String> PROGRAMS = List.of("gson", "snakeyaml", "jsoup", "bzip2", "rhino", "clojure");
    private static final List<String> SIZES = List.of("100", "10000");
    private static final String WARM_UP_SECONDS = "5";

    /** One round of everything and hardly any warm-up: it shows that a case works, not how fast. */
    static boolean isShort;

    private final Path folder;

    private Compare(Path folder) {
        this.folder = folder;
    }

    public static void main(String[] arguments) throws IOException, InterruptedException {
        Compare compare = new Compare(Path.of(arguments[0]));
        List<String> words = new ArrayList<>(List.of(arguments).subList(1, arguments.length));
        isShort = words.remove("--short");
        boolean withPeers = !words.remove("--no-peers");
        List<String> cases = new ArrayList<>();
        for (String word : words.isEmpty() ? List.of("programs", "loops", "pauses", "server", "develop") : words) {
            cases.addAll(word.equals("server") ? Servers.CASES.keySet() : List.of(word));
        }
        boolean isRight = true;
        for (String name : cases) {
            switch (name) {
                case "programs" -> compare.programs();
                case "loops" -> compare.loops();
                case "pauses" -> compare.pauses();
                case "develop" -> Develop.measure(compare.folder);
                default -> {
                    if (!Servers.CASES.containsKey(name)) {
                        throw new IllegalArgumentException(name + " is not programs, loops, pauses, develop, server or one of " + Servers.CASES.keySet());
                    }
                    isRight &= Servers.compare(name, compare.folder, withPeers);
                }
            }
        }
        System.exit(isRight ? 0 : 1);
    }

    static double show(String name, double peer, double serval, boolean isMoreBetter) {
        double ratio = isMoreBetter ? serval / peer : peer / serval;
        System.out.printf("%-28s peer %10.3f   serval %10.3f   %5.2fx%n", name, peer, serval, ratio);
        return ratio;
    }

    static String output(List<String> command) throws IOException, InterruptedException {
        Process process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        if (process.waitFor() != 0) {
            throw new IOException(command + " failed:\n" + output);
        }
        return output;
    }

    private String java(boolean onServal, String... arguments) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(onServal ? List.of(SERVAL, "java") : List.of("java"));
        command.addAll(List.of("-cp", folder + "/classes:" + folder + "/lib/*"));
        command.addAll(List.of(arguments));
        return output(command);
    }

    private void programs() throws IOException, InterruptedException {
        double warm = 1;
        double whole = 1;
        for (String name : PROGRAMS) {
            for (String size : SIZES) {
                String[] peer = java(false, "-Xmx1g", "Programs", name, size, WARM_UP_SECONDS, "1").strip().split(" ");
                String[] serval = java(true, "-Xmx1g", "Programs", name, size, WARM_UP_SECONDS, "1").strip().split(" ");
                if (!peer[0].equals(serval[0])) {
                    throw new IllegalStateException(name + " gives " + serval[0] + ", but " + peer[0] + " on HotSpot");
                }
                warm *= show(name + " " + size + ", warm ms", Double.parseDouble(peer[1]), Double.parseDouble(serval[1]), false);
            }
            whole *= show(name + ", whole run ms", processMillis(false, name), processMillis(true, name), false);
        }
        System.out.printf("geometric means: warm %.2fx, whole run %.2fx%n",
            Math.pow(warm, 1.0 / PROGRAMS.size() / SIZES.size()), Math.pow(whole, 1.0 / PROGRAMS.size()));
    }

    private double processMillis(boolean onServal, String name) throws IOException, InterruptedException {
        long began = System.nanoTime();
        java(onServal, "-Xmx1g", "Programs", name, "30000", "0", "15");
        return (System.nanoTime() - began) / 1e6;
    }

    private void loops() throws IOException, InterruptedException {
        List<String> peerLines = java(false, "Loops").lines().toList();
        List<String> servalLines = java(true, "Loops").lines().toList();
        for (int i = 0; i < peerLines.size(); i++) {
            String[] peer = peerLines.get(i).split(" ");
            String[] serval = servalLines.get(i).split(" ");
            show(peer[0] + ", short ns", Double.parseDouble(peer[1]), Double.parseDouble(serval[1]), false);
            show(peer[0] + ", long ns", Double.parseDouble(peer[2]), Double.parseDouble(serval[2]), false);
        }
    }

    private void pauses() throws IOException, InterruptedException {
        List<Double> peer = pauseMillis(java(false, "-XX:+UseSerialGC", "-Xmx3g", "-verbose:gc", "Pauses"));
        List<Double> serval = pauseMillis(java(true, "-Xmx3g", "-verbose:gc", "Pauses"));
        show("99th percentile pause ms", percentile(peer), percentile(serval), false);
        show("full collection ms", peer.get(peer.size() - 1), serval.get(serval.size() - 1), false);
    }

    /** The pauses after the heap has been filled. The last is the full collection that the program asks for. */
    private static List<Double> pauseMillis(String log) {
        Stream<String> lines = log.lines().dropWhile(line -> !line.equals("steady")).filter(line -> line.contains("Pause"));
        return lines.map(line -> Double.valueOf(line.substring(line.lastIndexOf(' ') + 1, line.length() - 2))).toList();
    }

    private static double percentile(List<Double> pauses) {
        List<Double> sorted = pauses.subList(0, pauses.size() - 1).stream().sorted().toList();
        return sorted.get(sorted.size() * 99 / 100);
    }
}
