package serval.websocket;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import serval.bridge.Native;
import serval.container.Upgrade;

/**
 * Sends frames, from any thread. Each is queued at once and as a whole, so concurrent messages keep their order and
 * never mix. A send is complete when the server's queue for the connection has room again.
 */
final class Outbox implements Runnable {
    /** A peer that falls this far behind is dropped, or an app that never waits for its sends would fill the memory. */
    private static final long LARGEST_BACKLOG = 16 << 20;

    private static final long POLL_MILLIS = 100;

    volatile long lastWrite = System.nanoTime();
    private final long exchange;
    private final Upgrade connection;
    /** The opcode of a message of which only a part has been sent, or 0. */
    private int unfinished;

    private boolean closed;
    /** The bytes queued since there last was room. */
    private long backlog;
    /** Completes the sends of the backlog. */
    private CompletableFuture<Void> room;

    Outbox(Upgrade connection) {
        this.connection = connection;
        exchange = connection.id();
    }

    /** A whole message, or a control frame. */
    CompletableFuture<Void> send(int opcode, ByteBuffer payload) {
        if (Opcode.isControl(opcode) && payload.remaining() > Opcode.LONGEST_CONTROL_PAYLOAD) {
            throw new IllegalArgumentException(
                    "a ping or pong carries at most " + Opcode.LONGEST_CONTROL_PAYLOAD + " bytes");
        }
        return send(opcode, payload, true, false);
    }

    CompletableFuture<Void> sendPart(int opcode, ByteBuffer payload, boolean last) {
        return send(opcode, payload, last, true);
    }

    private synchronized CompletableFuture<Void> send(int opcode, ByteBuffer payload, boolean last, boolean isPart) {
        if (closed) return CompletableFuture.failedFuture(new IOException("the WebSocket is closed"));
        if (!Opcode.isControl(opcode)) {
            if (unfinished != 0 && !(isPart && opcode == unfinished)) {
                throw new IllegalStateException("another message has been sent only in part");
            }
            boolean continues = unfinished != 0;
            unfinished = last ? 0 : opcode;
            if (continues) opcode = Opcode.CONTINUATION;
        }
        try {
            if (backlog > LARGEST_BACKLOG && !Native.pollWrite(exchange, this)) {
                abort();
                throw new IOException("the peer is more than " + (LARGEST_BACKLOG >> 20) + " MB behind");
            }
            ByteBuffer frame = frame(opcode, last, payload);
            Native.write(exchange, frame.array(), 0, frame.position(), Native.NO_WAIT);
            lastWrite = System.nanoTime();
            if (room == null && Native.pollWrite(exchange, this)) return CompletableFuture.completedFuture(null);
            backlog += frame.position();
            if (room == null) room = new CompletableFuture<>();
            return room.copy();
        } catch (IOException broken) {
            return CompletableFuture.failedFuture(broken);
        }
    }

    private static ByteBuffer frame(int opcode, boolean last, ByteBuffer payload) {
        int length = payload.remaining();
        ByteBuffer frame = ByteBuffer.allocate(10 + length).put((byte) ((last ? 0x80 : 0) | opcode));
        if (length < 126) frame.put((byte) length);
        else if (length <= 0xffff) frame.put((byte) 126).putShort((short) length);
        else frame.put((byte) 127).putLong(length);
        return frame.put(payload);
    }

    /**
     * Completes the waiting sends if there is room, and fails them if there never will be. The server calls this when
     * either may be so.
     */
    @Override
    public void run() {
        CompletableFuture<Void> settled;
        IOException failure = null;
        synchronized (this) {
            try {
                if (room == null || !Native.pollWrite(exchange, this)) return;
            } catch (IOException broken) {
                failure = broken;
            }
            settled = room;
            room = null;
            backlog = 0;
        }
        if (failure == null) settled.complete(null);
        else settled.completeExceptionally(failure);
    }

    /** Waits for a send. The server's write timeout bounds that. */
    void await(CompletableFuture<Void> sent) throws IOException {
        while (true) {
            try {
                sent.get(POLL_MILLIS, TimeUnit.MILLISECONDS);
                return;
            } catch (TimeoutException notYet) {
                // Every thread that could take the server's call may be waiting like this one.
                run();
            } catch (ExecutionException failed) {
                throw new IOException(failed.getCause().getMessage(), failed.getCause());
            } catch (InterruptedException interrupted) {
                Thread.currentThread().interrupt();
                throw new InterruptedIOException("interrupted while sending a WebSocket message");
            }
        }
    }

    /** Sends the last frame, unless the connection is lost. */
    synchronized void close(CloseReason reason) {
        int code = reason.getCloseCode().getCode();
        byte[] phrase = reason.getReasonPhrase().getBytes(UTF_8);
        ByteBuffer payload = ByteBuffer.allocate(2 + phrase.length);
        if (isSendable(code)) payload.putShort((short) code).put(phrase);
        if (code != CloseCodes.CLOSED_ABNORMALLY.getCode()) send(Opcode.CLOSE, payload.flip());
        closed = true;
    }

    /** Other codes are reserved, or only for telling the app that there was none. */
    static boolean isSendable(int code) {
        return code >= 1000 && code <= 1003 || code >= 1007 && code <= 1013 || code >= 3000 && code <= 4999;
    }

    /** Drops the connection without waiting for what is queued. */
    synchronized void abort() {
        closed = true;
        Native.abort(exchange);
        connection.close();
    }

    /** Fails the sends that still wait, when the connection has ended. */
    void abandon() {
        CompletableFuture<Void> waiting;
        synchronized (this) {
            waiting = room;
            room = null;
        }
        if (waiting != null) waiting.completeExceptionally(new IOException("the WebSocket is closed"));
    }
}
