package serval.websocket;

import jakarta.websocket.EncodeException;
import jakarta.websocket.RemoteEndpoint;
import jakarta.websocket.SendHandler;
import jakarta.websocket.SendResult;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Future;
import serval.bridge.Native;

/** Sends messages without waiting. A send may begin before the last one is complete. */
public final class AsyncRemote extends Remote implements RemoteEndpoint.Async {
    private final long generation;
    private volatile long timeout;

    AsyncRemote(Connection connection, WebSockets container) {
        super(connection);
        generation = container.app.generation;
        timeout = container.getDefaultAsyncSendTimeout();
    }

    private CompletableFuture<Void> start(Object message) {
        CompletableFuture<Void> sent = send(message);
        if (timeout > 0 && !sent.isDone()) {
            long timer = Native.schedule(
                    generation,
                    () -> {
                        // A message cannot be taken back, so the connection has to go.
                        if (sent.completeExceptionally(
                                new SocketTimeoutException("the peer did not take the message in time")))
                            outbox().abort();
                    },
                    timeout);
            sent.whenComplete((nothing, failure) -> Native.cancel(timer));
        }
        return sent;
    }

    private CompletableFuture<Void> startObject(Object object) {
        try {
            return start(connection.session.codecs.encode(given(object)));
        } catch (EncodeException | IOException failure) {
            return CompletableFuture.failedFuture(failure);
        }
    }

    /** On another thread, so that a handler that sends the next message does not recurse. */
    private void tell(SendHandler handler, CompletableFuture<Void> sent) {
        sent.whenComplete((nothing, failure) -> {
            Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
            Native.execute(
                    generation,
                    () -> handler.onResult(
                            cause == null
                                    ? new SendResult(connection.session)
                                    : new SendResult(connection.session, cause)));
        });
    }

    private static SendHandler checked(SendHandler handler) {
        if (handler == null) throw new IllegalArgumentException("the handler is null");
        return handler;
    }

    @Override
    public Future<Void> sendText(String text) {
        return start(text);
    }

    @Override
    public void sendText(String text, SendHandler handler) {
        tell(checked(handler), start(text));
    }

    @Override
    public Future<Void> sendBinary(ByteBuffer data) {
        return start(data);
    }

    @Override
    public void sendBinary(ByteBuffer data, SendHandler handler) {
        tell(checked(handler), start(data));
    }

    @Override
    public Future<Void> sendObject(Object object) {
        return startObject(object);
    }

    @Override
    public void sendObject(Object object, SendHandler handler) {
        tell(checked(handler), startObject(object));
    }

    @Override
    public long getSendTimeout() {
        return timeout;
    }

    @Override
    public void setSendTimeout(long millis) {
        timeout = millis;
    }
}
