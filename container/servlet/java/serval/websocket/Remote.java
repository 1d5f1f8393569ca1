package serval.websocket;

import jakarta.websocket.RemoteEndpoint;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;

/** What the two ways to send have in common. */
public abstract class Remote implements RemoteEndpoint {
    final Connection connection;
    private volatile boolean batchingAllowed;

    Remote(Connection connection) {
        this.connection = connection;
    }

    final Outbox outbox() {
        return connection.outbox;
    }

    /** @param message a {@code String} or a {@code ByteBuffer} */
    final CompletableFuture<Void> send(Object message) {
        return given(message) instanceof String text
                ? outbox().send(Opcode.TEXT, bytes(text))
                : outbox().send(Opcode.BINARY, (ByteBuffer) message);
    }

    static ByteBuffer bytes(String text) {
        return ByteBuffer.wrap(text.getBytes(StandardCharsets.UTF_8));
    }

    static <T> T given(T message) {
        if (message == null) throw new IllegalArgumentException("the message is null");
        return message;
    }

    @Override
    public final void sendPing(ByteBuffer data) throws IOException {
        outbox().await(outbox().send(Opcode.PING, given(data)));
    }

    @Override
    public final void sendPong(ByteBuffer data) throws IOException {
        outbox().await(outbox().send(Opcode.PONG, given(data)));
    }

    @Override
    public final void setBatchingAllowed(boolean allowed) {
        batchingAllowed = allowed;
    }

    @Override
    public final boolean getBatchingAllowed() {
        return batchingAllowed;
    }

    /** The API allows batching and does not demand it. No message is held back, so there is none to flush. */
    @Override
    public final void flushBatch() {}
}
