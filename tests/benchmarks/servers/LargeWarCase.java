import java.io.IOException;

/** A WAR of 10,000 classes and one of 100,000. Time that is linear in size grows at most tenfold. */
final class LargeWarCase {
    private static final int USUAL_JARS = 20;

    private record Times(double firstStart, double restart) {}

    private LargeWarCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        Times usual = measure("usual", USUAL_JARS, server, wars, figures);
        Times large = measure("tenfold", 10 * USUAL_JARS, server, wars, figures);
        figures.cost("tenfold, resident MB", server.residentMegabytes());
        figures.note("first start, times as long", large.firstStart / usual.firstStart);
        figures.note("restart, times as long", large.restart / usual.restart);
    }

    private static Times measure(String size, int jars, Server server, Wars wars, Figures figures)
        throws IOException, InterruptedException {
        int classes = jars * Wars.CLASSES_PER_JAR;
        Page page = new Page("/large/libraries?classes=" + classes, "sample.Filler" + (1_000_000 + classes - 1));
        server.empty();
        server.deploy("large", wars.withJars(jars));
        Times times = new Times(server.start(page), server.start(page));
        figures.cost(size + ", first start ms", times.firstStart);
        figures.cost(size + ", restart ms", times.restart);
        return times;
    }
}
