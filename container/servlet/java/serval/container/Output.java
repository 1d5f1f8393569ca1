package serval.container;

import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.WriteListener;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Objects;
import serval.bridge.Native;
import serval.text.Refusal;

/**
 * The response body, or the output of an upgraded connection.
 *
 * <p>The buffer grows with use. A response that fits it crosses to the server in one call, together with its head.
 */
public final class Output extends ServletOutputStream {
    private static final int DEFAULT_BUFFER_BYTES = 8 << 10;
    /** A blocking write hands over this much at a time, so that the server never holds much more. */
    private static final int SLICE_BYTES = 64 << 10;

    private static final int SHORT_TEXT = 64;
    private static final byte[] NOTHING = {};

    private final Exchange exchange;
    /** Null for an upgraded connection, which has no head to send. */
    private final Response response;

    /** Replaced before the response can reach a second thread. */
    ResponseLock lock = ResponseLock.NONE;

    private byte[] buffer = NOTHING;
    private int count;
    int bufferSize = DEFAULT_BUFFER_BYTES;
    /** Text gets as much room again, as it does on Tomcat. Apps count on it when they redirect after some output. */
    boolean holdsText;
    /**
     * How many more bytes than characters the buffered text has. Tomcat and response wrappers count characters, so these
     * bytes must not commit the response.
     */
    private int textSurplus;
    /** A part of a file that stands in for the buffer's content, or null. */
    private FilePart filePart;
    /** The bytes accepted so far, sent or not. */
    private long accepted;
    /** The declared content length, or -1. */
    long length = -1;

    private boolean committed;
    private boolean closed;
    /** Output is ignored: an error or a redirect has been sent, or a forward has ended. */
    boolean suspended;

    private boolean bodiless;
    private boolean failed;
    /** Whether the response is the answer to a failure of the session. */
    private boolean tellsOfFailure;

    private Events events;
    private volatile WriteListener listener;
    private volatile boolean saidNotReady;

    private record FilePart(File file, long start, long length) {}

    Output(Exchange exchange, Response response) {
        this.exchange = exchange;
        this.response = response;
    }

    Output(Exchange exchange, Upgrade connection) {
        this(exchange, (Response) null);
        events = connection;
        committed = true;
    }

    boolean isCommitted() {
        return committed;
    }

    /** The request has gone asynchronous, so the app may use the response from any thread. */
    void share() {
        if (lock == ResponseLock.NONE) lock = new ResponseLock();
        lock.release();
    }

    /** Gives the response to this thread alone. If another is stuck halfway through a write, it is broken off. */
    void takeOver() {
        if (lock.takeOver()) return;
        if (committed) Native.abort(exchange.id);
        lock.enter();
        lock.leave();
    }

    boolean isClosed() {
        return closed;
    }

    boolean hasFailed() {
        return failed;
    }

    /** From now on writes fail, so that a thread that still feeds the response learns to stop. */
    void disconnect() {
        failed = closed = true;
    }

    boolean isEmpty() {
        return accepted == 0;
    }

    /** Whether the declared length has been written. */
    private boolean isFull() {
        return length > 0 && accepted >= length;
    }

    /** Declares the content length before the response is committed. What was written beyond it is dropped. */
    void setLength(long declared) {
        length = Math.max(declared, -1);
        if (length >= 0 && count > length) accepted = count = (int) length;
    }

    void discard() {
        accepted = count = textSurplus = 0;
        filePart = null;
    }

    /** Whether so many bytes can go into the buffer with no further ado. */
    private boolean hasRoomFor(int size) {
        return size <= Math.min(buffer.length, bufferSize) - count
                && length < 0
                && filePart == null
                && !suspended
                && !closed
                && !lock.excludesThisThread()
                && listener == null;
    }

    /** Writes short ASCII text without an array in between, as templates need. False if it has written nothing. */
    boolean writeAscii(String text, int offset, int size) {
        lock.enter();
        try {
            if (size > SHORT_TEXT || !hasRoomFor(size)) return false;
            byte[] target = buffer;
            int seen = 0;
            for (int i = 0, at = count; i < size; i++) {
                char c = text.charAt(offset + i);
                seen |= c;
                target[at + i] = (byte) c;
            }
            if (seen >= 0x80 || size < 0) return false;
            count += size;
            accepted += size;
            return true;
        } finally {
            lock.leave();
        }
    }

    /** Writes the encoded form of so many characters. The caller holds the lock. */
    void writeText(byte[] encoded, int size, int characters) throws IOException {
        checkOwn();
        if (!committed && !suspended && size > characters) textSurplus += size - characters;
        accept(encoded, 0, size);
    }

    @Override
    public void write(int value) throws IOException {
        lock.enter();
        try {
            if (hasRoomFor(1)) {
                buffer[count++] = (byte) value;
                accepted++;
            } else {
                write(new byte[] {(byte) value}, 0, 1);
            }
        } finally {
            lock.leave();
        }
    }

    @Override
    public void write(byte[] data, int offset, int size) throws IOException {
        Objects.checkFromIndexSize(offset, size, data.length);
        lock.enter();
        try {
            checkOwn();
            accept(data, offset, size);
        } finally {
            lock.leave();
        }
    }

    private void checkOwn() throws IOException {
        if (lock.excludesThisThread()) throw new IOException("the request has timed out, failed or been completed");
    }

    private void accept(byte[] data, int offset, int size) throws IOException {
        if (suspended || closed || filePart != null) {
            if (failed || response == null) throw new IOException("the connection is closed");
            return;
        }
        // The flag is also up while another thread is asking.
        if (saidNotReady && !isReady()) {
            throw new IllegalStateException("isReady() is false, so a non-blocking write is not allowed");
        }
        if (length >= 0) size = (int) Math.max(0, Math.min(size, length - accepted));
        accepted += size;
        int capacity = holdsText
                ? (int) Math.min(Integer.MAX_VALUE - 8, (long) bufferSize + DEFAULT_BUFFER_BYTES + textSurplus)
                : bufferSize;
        if (size > capacity - count) {
            // Even with nothing buffered: a listener that writes on without asking is made to wait here.
            if (count > 0 || !committed || listener != null) send(0);
            if (size >= capacity) {
                sendDirectly(data, offset, size);
                size = 0;
            }
        }
        if (size > buffer.length - count) {
            buffer = Arrays.copyOf(buffer, Math.max(count + size, (int) Math.min(capacity, 4L * buffer.length)));
        }
        System.arraycopy(data, offset, buffer, count, size);
        count += size;
        if (isFull() && (committed || textSurplus == 0)) finish();
    }

    @Override
    public void write(ByteBuffer data) throws IOException {
        byte[] bytes = new byte[data.remaining()];
        data.get(bytes);
        write(bytes, 0, bytes.length);
    }

    @Override
    public void print(String text) throws IOException {
        write(String.valueOf(text).getBytes(response == null ? "ISO-8859-1" : response.getCharacterEncoding()));
    }

    @Override
    public void flush() throws IOException {
        lock.enter();
        try {
            if (failed) throw new IOException("the connection is closed");
            checkOwn();
            if (filePart != null && !suspended) finish();
            if (committed && !suspended && !closed && count > 0) saveSession(true);
            if (!suspended && !closed && (count > 0 || !committed)) send(listener == null ? 0 : Native.NO_WAIT);
        } finally {
            lock.leave();
        }
    }

    @Override
    public void close() throws IOException {
        lock.enter();
        try {
            if (events != null) events.streamEnded();
            if (!suspended && response != null && !lock.excludesThisThread()) finish();
        } finally {
            lock.leave();
        }
    }

    /**
     * Completes the response. One that is shorter than it said is broken off, so that the client does not wait for the
     * rest.
     */
    void finish() throws IOException {
        if (closed) return;
        closed = true;
        if (filePart != null && !response.isBodiless()) {
            sendFile(filePart);
            return;
        }
        String trailers = response == null ? null : response.trailers();
        if (trailers == null && (accepted >= length || response.isBodiless())) {
            send(Native.LAST);
            return;
        }
        send(Native.NO_WAIT);
        if (accepted < length) Native.abort(exchange.id);
        else Native.finishWithTrailers(exchange.id, trailers);
    }

    void abort() {
        if (closed) return;
        try {
            if (committed) send(Native.NO_WAIT);
        } catch (IOException ignored) {
            // The client has gone, which ends the response just as well.
        }
        closed = committed = true;
        Native.abort(exchange.id);
    }

    /**
     * Makes {@link #length} bytes of a file the body of an empty, uncommitted response. They do not pass through the
     * heap, and leave only when the response ends: until then filters may add headers, as with Tomcat's sendfile.
     */
    void fillWith(File file, long start) throws IOException {
        lock.enter();
        try {
            checkOwn();
            filePart = new FilePart(file, start, length);
            accepted = length;
        } finally {
            lock.leave();
        }
    }

    private void sendFile(FilePart part) throws IOException {
        saveSession(true);
        committed = true;
        Native.sendFile(
                exchange.id,
                response.getStatus(),
                response.getContentType(),
                response.encodeHeaders(),
                part.length,
                part.file.getPath(),
                part.start);
    }

    /**
     * No byte leaves before the changes to a shared session that preceded it are stored. If the session has failed, the
     * client gets an error in place of whatever the app has made of that.
     */
    private void saveSession(boolean thoroughly) throws IOException {
        Refusal failure = response == null || tellsOfFailure ? null : exchange.sessionFailure(thoroughly);
        if (failure == null) return;
        tellsOfFailure = true;
        if (committed) {
            Native.abort(exchange.id);
        } else {
            boolean isOwnPage = response.getStatus() == failure.status && failure.status == 503;
            response.refuse(failure.status, isOwnPage);
            if (isOwnPage) return;
            byte[] page = Native.errorPage(failure.status, failure.getMessage(), "");
            String type = response.getContentType();
            String headers = response.encodeHeaders();
            Native.begin(exchange.id, failure.status, type, headers, -1, page, page.length, Native.LAST);
        }
        committed = true;
        disconnect();
        throw new IOException(failure);
    }

    private void send(int flags) throws IOException {
        // Looking for changes in place is too costly for each piece of a long body.
        saveSession(!committed || closed || isFull());
        int size = count;
        count = 0;
        if (committed) {
            hand(buffer, 0, size, flags);
            return;
        }
        // Filters flush on their way out, but the head of an upgrade must leave with the switch.
        if (exchange.isSwitching()) return;
        committed = true;
        bodiless = response.isBodiless();
        // The answer to HEAD tells the length that the body would have had. Trailers need a chunked body.
        long declared = !response.allowsBody() || !bodiless && response.getTrailerFields() != null
                ? -1
                : length < 0 && flags == Native.LAST && bodiless && accepted > 0 ? accepted : length;
        if ((flags & Native.LAST) == 0 && isEventStream()) flags |= Native.EVENT_STREAM;
        try {
            Native.begin(
                    exchange.id,
                    response.getStatus(),
                    response.getContentType(),
                    response.encodeHeaders(),
                    declared,
                    buffer,
                    bodiless ? 0 : size,
                    flags);
        } catch (IOException broken) {
            disconnect();
            throw broken;
        }
    }

    private void sendDirectly(byte[] data, int offset, int size) throws IOException {
        saveSession(isFull());
        if (listener != null) {
            hand(data, offset, size, Native.NO_WAIT);
            return;
        }
        for (int end = offset + size; offset < end; offset += size) {
            hand(data, offset, size = Math.min(SLICE_BYTES, end - offset), 0);
        }
    }

    private void hand(byte[] data, int offset, int size, int flags) throws IOException {
        if (bodiless && flags != Native.LAST) return;
        try {
            Native.write(exchange.id, data, offset, bodiless ? 0 : size, flags);
        } catch (IOException broken) {
            if (bodiless) return;
            disconnect();
            throw broken;
        }
    }

    @Override
    public boolean isReady() {
        if (listener == null || !committed || bodiless) return true;
        // The last byte of a declared length closes the stream. A listener asks once more before it completes the
        // request.
        if (closed) return !failed && isFull();
        try {
            // The listener may be called back before the answer is here.
            saidNotReady = true;
            boolean ready = Native.pollWrite(exchange.id, events.trigger(Events.WRITABLE));
            if (ready) saidNotReady = false;
            return ready;
        } catch (IOException broken) {
            disconnect();
            events.fail(broken);
            return false;
        }
    }

    @Override
    public void setWriteListener(WriteListener newListener) {
        Objects.requireNonNull(newListener, "listener");
        if (listener != null) throw new IllegalStateException("the stream already has a write listener");
        if (events == null) events = Events.of(exchange);
        events.output = this;
        listener = newListener;
        events.signal(Events.WRITABLE);
    }

    void tellListener() throws IOException {
        if (isReady()) listener.onWritePossible();
    }

    void tellListener(Throwable problem) {
        listener.onError(problem);
    }

    /** As an {@code EventSource} asks for it. One that answers a POST is not asked for again. */
    private boolean isEventStream() {
        String type = exchange.response.getContentType();
        return type != null
                && type.startsWith("text/event-stream")
                && exchange.request.getMethod().equals("GET");
    }
}
