import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Ten thousand connections that each make a request, stay idle, and must still work. */
final class ConnectionsCase {
    private static final int CONNECTIONS = 10_000;

    private ConnectionsCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        Page page = Wars.rows("sample");
        server.deploy("sample", wars.sample());
        server.start(page);
        // So that compiled code and a grown heap are not charged to the connections.
        new Load(server, page, 1, figures).warmUp(3);
        double before = server.residentMegabytes();
        List<KeptConnection> connections = new ArrayList<>();
        try {
            long began = System.nanoTime();
            while (connections.size() < CONNECTIONS) {
                KeptConnection connection = new KeptConnection(server.port, page);
                connections.add(connection);
                ask(connection);
            }
            figures.cost("connect and ask, ms for all", Figures.millisSince(began));
            double resident = server.idleMegabytes();
            figures.cost("resident MB", resident);
            figures.cost("KB for each connection", (resident - before) * 1024 / CONNECTIONS);
            began = System.nanoTime();
            for (KeptConnection connection : connections) {
                ask(connection);
            }
            figures.cost("ask again, ms for all", Figures.millisSince(began));
        } finally {
            for (KeptConnection connection : connections) {
                connection.close();
            }
        }
    }

    private static void ask(KeptConnection connection) throws IOException {
        connection.send();
        for (boolean isComplete = false; !isComplete; ) {
            isComplete = connection.receive();
        }
    }
}
