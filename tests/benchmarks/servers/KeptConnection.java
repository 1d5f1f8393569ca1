import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;

/** A connection that asks for one small page again and again. The page's expected text must be its whole body. */
final class KeptConnection implements AutoCloseable {
    private static final ByteBuffer STATUS = bytes("HTTP/1.1 200");

    final SocketChannel channel;
    private final ByteBuffer request;
    private final ByteBuffer body;
    private final ByteBuffer answer;

    KeptConnection(int port, Page page) throws IOException {
        channel = SocketChannel.open(new InetSocketAddress("127.0.0.1", port));
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        // Thousands of ports in TIME_WAIT would slow the next server's turn.
        channel.setOption(StandardSocketOptions.SO_LINGER, 0);
        request = bytes("GET " + page.path() + " HTTP/1.1\r\nHost: localhost\r\n\r\n");
        body = bytes(page.expected());
        answer = ByteBuffer.allocate(body.limit() + 1024);
    }

    void send() throws IOException {
        answer.clear();
        channel.write(request.rewind());
    }

    /** Reads once, and returns whether the right answer is now complete. */
    boolean receive() throws IOException {
        if (channel.read(answer) < 0 || !answer.hasRemaining()) {
            throw new IOException("the answer was cut short or too long");
        }
        int end = answer.position();
        if (end >= STATUS.limit() && !answer.slice(0, STATUS.limit()).equals(STATUS)) {
            throw new IOException(new String(answer.array(), 0, end, StandardCharsets.UTF_8));
        }
        return end > body.limit() && answer.slice(end - body.limit(), body.limit()).equals(body);
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    private static ByteBuffer bytes(String text) {
        return ByteBuffer.wrap(text.getBytes(StandardCharsets.UTF_8));
    }
}
