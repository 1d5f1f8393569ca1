import java.io.IOException;

/** Fifty apps in one server, each with its own copy of the same library. */
final class AppsCase {
    private static final int APPS = 50;

    private AppsCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        Page[] pages = new Page[APPS];
        for (int number = 0; number < APPS; number++) {
            server.deploy("app" + number, wars.sample());
            pages[number] = Wars.rows("app" + number);
        }
        figures.cost("first start until all answer, ms", server.start(pages));
        figures.cost("restart until all answer, ms", Figures.median(3, () -> server.start(pages)));
        figures.cost("resident idle MB", server.idleMegabytes());
    }
}
