import java.io.IOException;

/** The one-servlet example: what the server itself costs. */
final class HelloCase {
    private HelloCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        server.deploy("hello", wars.hello());
        server.start(Wars.HELLO);
        figures.cost("restart ms", Figures.median(5, () -> server.start(Wars.HELLO)));
        figures.cost("resident idle MB", server.idleMegabytes());
        new Load(server, Wars.HELLO, 64, figures).warmUp(4);
        figures.cost("resident under load MB", server.residentMegabytes());

        server.allowReload();
        server.start(Wars.HELLO);
        figures.cost("reload ms", Figures.median(9, () -> server.reload("hello", Wars.HELLO)));

        server.isPinned = true;
        server.start(Wars.HELLO);
        Load load = new Load(server, Wars.HELLO, 64, figures);
        load.warmUp(15);
        figures.rate("requests per second", load.requestsPerSecond());
    }
}
