package serval.container;

import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;
import serval.bridge.Native;

/** The request body, or the input of an upgraded connection. Large reads go straight to the caller's array. */
public final class Input extends ServletInputStream {
    private static final int BUFFER_BYTES = 8 << 10;
    private static final byte[] NOTHING = {};

    private final Exchange exchange;
    private byte[] buffer = NOTHING;
    private int position;
    private int end;
    /** What the server has yet to hand over; negative while that is unknown. */
    private volatile long remaining;

    private boolean closed;
    private IOException failure;
    private Events events;
    private volatile ReadListener listener;
    private boolean endReported;

    Input(Exchange exchange, long length) {
        this.exchange = exchange;
        remaining = length;
    }

    Input(Exchange exchange, byte[] content) {
        this(exchange, 0);
        buffer = content;
        end = content.length;
    }

    Input(Exchange exchange, Upgrade connection) {
        this(exchange, -1);
        events = connection;
    }

    IOException failure() {
        return failure;
    }

    @Override
    public int read() throws IOException {
        checkReadable();
        if (position == end && !fill()) return -1;
        int value = buffer[position++] & 0xff;
        noteProgress();
        return value;
    }

    @Override
    public int read(byte[] target, int offset, int most) throws IOException {
        Objects.checkFromIndexSize(offset, most, target.length);
        if (most == 0) return 0;
        checkReadable();
        int count;
        if (position == end && (most >= 1024 || remaining >= 0 && most >= remaining)) {
            count = receive(target, offset, most);
        } else {
            count = position < end || fill() ? Math.min(most, end - position) : -1;
            if (count > 0) System.arraycopy(buffer, position, target, offset, count);
            position += Math.max(count, 0);
        }
        noteProgress();
        return count;
    }

    @Override
    public int read(ByteBuffer target) throws IOException {
        byte[] data = new byte[Math.min(target.remaining(), 8 * BUFFER_BYTES)];
        int count = read(data, 0, data.length);
        // The API leaves the position where it was, and sets the limit to the end of the data.
        if (count > 0) target.put(target.position(), data, 0, count).limit(target.position() + count);
        return count;
    }

    private boolean fill() throws IOException {
        if (remaining == 0) return false;
        if (buffer == NOTHING) {
            buffer = new byte[(int) (remaining < 0 ? BUFFER_BYTES : Math.min(remaining, BUFFER_BYTES))];
        }
        int count = receive(buffer, 0, buffer.length);
        position = 0;
        end = Math.max(count, 0);
        return end > 0;
    }

    private int receive(byte[] target, int offset, int most) throws IOException {
        if (remaining == 0) return -1;
        try {
            int count = Native.read(exchange.id, target, offset, most);
            if (count < 0) remaining = 0;
            else if (remaining > 0) remaining -= count;
            return count;
        } catch (IOException broken) {
            throw failure = broken;
        }
    }

    private void checkReadable() throws IOException {
        if (closed) throw new IOException("the stream is closed");
        if (listener == null || isFinished() || isReady()) return;
        if (failure != null) throw failure;
        if (!isFinished()) throw new IllegalStateException("isReady() is false, so a non-blocking read is not allowed");
    }

    private void noteProgress() {
        if (listener != null && isFinished()) events.signal(Events.READABLE);
    }

    @Override
    public int available() throws IOException {
        return position < end || remaining == 0 ? end - position : Math.max(0, Native.pollRead(exchange.id, null));
    }

    @Override
    public void close() {
        closed = true;
    }

    @Override
    public boolean isFinished() {
        return remaining == 0 && position == end;
    }

    @Override
    public boolean isReady() {
        if (listener == null || position < end) return true;
        if (remaining == 0) return false;
        try {
            int count = Native.pollRead(exchange.id, events.trigger(Events.READABLE));
            if (count == 0) remaining = 0;
            noteProgress();
            return count > 0;
        } catch (IOException broken) {
            events.fail(failure = broken);
            return false;
        }
    }

    @Override
    public void setReadListener(ReadListener newListener) {
        Objects.requireNonNull(newListener, "listener");
        if (listener != null) throw new IllegalStateException("the stream already has a read listener");
        if (events == null) events = Events.of(exchange);
        events.input = this;
        listener = newListener;
        events.signal(Events.READABLE);
    }

    void tellListener() throws IOException {
        if (endReported) return;
        if (isReady()) listener.onDataAvailable();
        if (!isFinished()) return;
        endReported = true;
        listener.onAllDataRead();
        if (events.output == null) events.streamEnded();
    }

    void tellListener(Throwable problem) {
        if (!endReported) listener.onError(problem);
        endReported = true;
    }
}
