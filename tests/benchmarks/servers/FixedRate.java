import java.io.IOException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Queue;

/**
 * Usage: FixedRate PORT PATH BODY RATE SECONDS. Prints the failures, then the 50th, 99th and 99.9th percentile in milliseconds.
 *
 * <p>A request's time counts from when it was due, not from when a connection was free for it, so a stall is charged to every
 * request that it delays. The client never sleeps, and leaves its own first two seconds out.
 */
public final class FixedRate {
    private static final int CONNECTIONS = 64;
    private static final long PATIENCE_NANOS = 10_000_000_000L;

    private final Queue<Lane> free = new ArrayDeque<>();
    private final long[] latencies;
    private final int rate;
    private long began;
    private int answered;

    private static final class Lane {
        KeptConnection connection;
        int request;
    }

    private FixedRate(int rate, int requests) {
        this.rate = rate;
        latencies = new long[requests];
        Arrays.fill(latencies, PATIENCE_NANOS);
    }

    public static void main(String[] arguments) throws IOException {
        int rate = Integer.parseInt(arguments[3]);
        FixedRate client = new FixedRate(rate, rate * (2 + Integer.parseInt(arguments[4])));
        client.run(Integer.parseInt(arguments[0]), new Page(arguments[1], arguments[2]));
        long[] sorted = Arrays.stream(client.latencies).skip(2L * rate).sorted().toArray();
        System.out.print(client.latencies.length - client.answered);
        for (double share : new double[] {0.5, 0.99, 0.999}) {
            System.out.print(" " + sorted[(int) (sorted.length * share)] / 1e6);
        }
    }

    private void run(int port, Page page) throws IOException {
        try (Selector selector = Selector.open()) {
            while (free.size() < CONNECTIONS) {
                Lane lane = new Lane();
                lane.connection = new KeptConnection(port, page);
                lane.connection.channel.configureBlocking(false).register(selector, SelectionKey.OP_READ, lane);
                free.add(lane);
            }
            began = System.nanoTime();
            for (int next = 0; answered < latencies.length && lateness(latencies.length) < PATIENCE_NANOS; ) {
                next = turn(selector, next);
            }
        }
    }

    private int turn(Selector selector, int next) throws IOException {
        selector.selectNow(this::receive);
        if (next == latencies.length || lateness(next) < 0 || free.isEmpty()) {
            return next;
        }
        Lane lane = free.remove();
        lane.request = next;
        lane.connection.send();
        return next + 1;
    }

    private void receive(SelectionKey key) {
        Lane lane = (Lane) key.attachment();
        try {
            if (lane.connection.receive()) {
                latencies[lane.request] = lateness(lane.request);
                answered++;
                free.add(lane);
            }
        } catch (IOException failure) {
            System.err.println(failure);
            key.cancel();
        }
    }

    private long lateness(int request) {
        return System.nanoTime() - began - request * 1_000_000_000L / rate;
    }
}
