import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.Queue;

/** Stands for a database: sends each byte back after 5 to 6 ms. Prints its port. */
final class Backend {
    private static final long DELAY_NANOS = 5_000_000;
    private static final ByteBuffer BUFFER = ByteBuffer.allocateDirect(1);
    private static final Queue<Answer> ANSWERS = new ArrayDeque<>();

    private record Answer(SocketChannel client, byte value, long due) {}

    private Backend() {}

    public static void main(String[] arguments) throws IOException {
        Selector selector = Selector.open();
        ServerSocketChannel listener = ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 1024);
        listener.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
        System.out.println(listener.socket().getLocalPort());
        while (true) {
            selector.select(Backend::serve, 1);
            while (!ANSWERS.isEmpty() && ANSWERS.peek().due - System.nanoTime() <= 0) {
                Answer answer = ANSWERS.remove();
                answer.client.write(BUFFER.clear().put(answer.value).flip());
            }
        }
    }

    private static void serve(SelectionKey key) {
        try {
            if (key.channel() instanceof ServerSocketChannel listener) {
                listener.accept().configureBlocking(false).register(key.selector(), SelectionKey.OP_READ);
            } else if (key.channel() instanceof SocketChannel client && client.read(BUFFER.clear()) == 1) {
                ANSWERS.add(new Answer(client, BUFFER.get(0), System.nanoTime() + DELAY_NANOS));
            } else {
                key.channel().close();
            }
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
