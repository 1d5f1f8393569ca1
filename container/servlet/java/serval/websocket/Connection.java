package serval.websocket;

import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpUpgradeHandler;
import jakarta.servlet.http.WebConnection;
import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import jakarta.websocket.DecodeException;
import jakarta.websocket.EncodeException;
import jakarta.websocket.Endpoint;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.ReentrantLock;
import serval.bridge.Native;
import serval.container.Application;
import serval.container.Upgrade;

/**
 * The life of one WebSocket. It has a thread only while there is data to read or its endpoint is being called.
 *
 * <pre>
 * open --close frame sent--> closing, and the endpoint is told --the peer's close frame, or a second later--> ended
 * </pre>
 */
public final class Connection implements HttpUpgradeHandler, ReadListener {
    /** Closing a socket that has unread input resets it, which could cost the peer the close frame. */
    private static final long LINGER_MILLIS = 1000;

    private static final int SMALLEST_READ = 1024;
    private static final int LARGEST_READ = 32 << 10;

    /** A call into the app. */
    interface Call {
        void run() throws Throwable;
    }

    SocketSession session;
    Outbox outbox;
    private WebSockets container;
    private Application app;
    private Object instance;
    private Endpoint endpoint;
    private Upgrade upgrade;
    private FrameReader reader;
    /** Null while the connection is open. */
    private final AtomicReference<CloseReason> reason = new AtomicReference<>();
    /** Held during each call of the endpoint, so that it sees one thread at a time. */
    private final ReentrantLock calling = new ReentrantLock();

    private boolean hasOpened;
    private boolean toldOfClose;
    private volatile long lastRead = System.nanoTime();
    private long timer;

    public Connection() {}

    void prepare(
            WebSockets owner, Handshake handshake, ServerEndpointConfig config, Object made, AnnotatedMethods methods) {
        container = owner;
        app = owner.app;
        instance = made;
        endpoint = methods == null ? (Endpoint) made : methods.endpoint(made, app.log);
        session = new SocketSession(owner, this, handshake, config);
        reader = new FrameReader(this);
    }

    @Override
    public void init(WebConnection connection) {
        upgrade = (Upgrade) connection;
        outbox = new Outbox(upgrade);
        upgrade.getInputStream().setReadListener(this);
        call(() -> {
            container.opened(this);
            watchIdleness();
            open();
        });
    }

    private void open() throws ServletException {
        session.codecs.start(app.components, session.config);
        hasOpened = true;
        endpoint.onOpen(session, session.config);
    }

    boolean isOpen() {
        return reason.get() == null;
    }

    /**
     * Calls the app, unless the connection is closing. A failure goes to the endpoint, and closes it unless only a
     * message is at fault.
     */
    void call(Call call) {
        calling.lock();
        try {
            if (isOpen()) call.run();
        } catch (Throwable failure) {
            report(failure);
            if (!(failure instanceof DecodeException || failure instanceof EncodeException)) {
                close(new CloseReason(CloseCodes.UNEXPECTED_CONDITION, "The endpoint failed"));
            }
        } finally {
            calling.unlock();
        }
        tellOfClose();
    }

    private void report(Throwable failure) {
        try {
            if (hasOpened) endpoint.onError(session, failure);
            else
                app.log.error(
                        "cannot open a WebSocket of " + instance.getClass().getName(), failure);
        } catch (Throwable another) {
            app.log.error("the error handler of " + instance.getClass().getName() + " failed on " + failure, another);
        }
    }

    void close(CloseReason why) {
        if (beginClose(why)) tellOfClose();
    }

    /** As {@link #close}, but calls no code of the app on this thread. */
    void closeSoon(CloseReason why) {
        if (beginClose(why)) Native.execute(app.generation, this::tellOfClose);
    }

    private boolean beginClose(CloseReason why) {
        if (!reason.compareAndSet(null, why)) return false;
        outbox.close(why);
        setTimer(upgrade::close, LINGER_MILLIS);
        return true;
    }

    void closedByPeer(CloseReason why) {
        close(why);
        upgrade.close();
    }

    /**
     * Never waits for a call that is under way, which may itself wait for this thread. That call's thread comes here
     * after it.
     */
    private void tellOfClose() {
        if (isOpen() || calling.isHeldByCurrentThread() || !calling.tryLock()) return;
        try {
            if (toldOfClose) return;
            toldOfClose = true;
            container.closed(this);
            try {
                if (hasOpened) endpoint.onClose(session, reason.get());
            } catch (Throwable failure) {
                report(failure);
            }
            session.ended = true;
            session.codecs.stop(app);
            app.components.dispose(instance);
        } finally {
            calling.unlock();
        }
    }

    /**
     * Sets the timer to when the connection will have been idle for too long. Traffic does not move it, so it checks
     * again then.
     */
    synchronized void watchIdleness() {
        if (!isOpen()) return;
        long limit = session.getMaxIdleTimeout();
        long now = System.nanoTime();
        long left = limit - Math.min(now - lastRead, now - outbox.lastWrite) / 1_000_000;
        if (limit <= 0) setTimer(null, 0);
        else if (left > 0) setTimer(this::watchIdleness, left);
        else closeSoon(new CloseReason(CloseCodes.GOING_AWAY, "The connection was idle for too long"));
    }

    private synchronized void setTimer(Runnable task, long millis) {
        if (timer != 0) Native.cancel(timer);
        timer = task == null ? 0 : Native.schedule(app.generation, task, millis);
    }

    @Override
    public void onDataAvailable() throws IOException {
        ServletInputStream in = upgrade.getInputStream();
        while (in.isReady()) {
            // Made anew each time, so that an idle connection holds no buffer.
            byte[] data = new byte[Math.max(SMALLEST_READ, Math.min(in.available(), LARGEST_READ))];
            int count = in.read(data);
            lastRead = System.nanoTime();
            try {
                reader.feed(data, count);
            } catch (Violation violation) {
                reader.ignoreTheRest();
                close(violation.reason());
            }
        }
    }

    @Override
    public void onAllDataRead() {
        upgrade.close();
    }

    @Override
    public void onError(Throwable failure) {
        call(() -> report(failure));
    }

    @Override
    public void destroy() {
        close(new CloseReason(CloseCodes.CLOSED_ABNORMALLY, "The connection was lost"));
        tellOfClose();
        setTimer(null, 0);
        outbox.abandon();
    }
}
