package serval.container;

import java.io.IOException;
import serval.bridge.Native;

/**
 * Delivers the events of a long-lived exchange one at a time, on the generation's threads.
 *
 * <p>It begins held by the thread that serves the request, so nothing is delivered before that thread calls {@link
 * #run}.
 */
abstract class Events implements Runnable {
    // The lowest pending bit is delivered first.
    static final int END = 1;
    static final int DISPATCH = 2;
    static final int FAILURE = 4;
    static final int STOP = 8;
    static final int TIMEOUT = 16;
    static final int READABLE = 32;
    static final int WRITABLE = 64;

    final Exchange exchange;
    /** Apps lock the objects that they are given. */
    final Object lock = new Object();
    /** The streams that have a listener. */
    volatile Input input;

    volatile Output output;
    private int pending;
    private boolean held = true;
    private volatile boolean ended;
    /** Until it is delivered. */
    private Throwable failure;

    Events(Exchange exchange) {
        this.exchange = exchange;
        exchange.app.longLived.add(this);
    }

    static Events of(Exchange exchange) {
        if (!exchange.request.isAsyncStarted()) {
            throw new IllegalStateException("non-blocking I/O needs an asynchronous or upgraded request");
        }
        return exchange.async;
    }

    /** Handles any event but the two for streams. */
    abstract void handle(int event, Throwable problem);

    void streamEnded() {}

    final void signal(int event) {
        synchronized (lock) {
            pending |= event;
            if (held || ended) return;
            held = true;
        }
        Native.execute(exchange.app.generation, this);
    }

    final void fail(Throwable problem) {
        boolean isFirst;
        synchronized (lock) {
            isFirst = failure == null && !ended;
            if (isFirst) failure = problem;
        }
        if (isFirst) signal(FAILURE);
        else untold(problem);
    }

    /** For a failure that no listener will hear of. A broken connection shows in many ways, and is no news. */
    final void untold(Throwable problem) {
        if (!(problem instanceof IOException)) exchange.app.errorPages.log(exchange, problem);
    }

    /**
     * A task for the server to run when the event occurs. It delivers the event itself, if no other thread is at it.
     */
    final Runnable trigger(int event) {
        return new Runnable() {
            @Override
            public void run() {
                synchronized (lock) {
                    if (event == FAILURE && failure != null) return;
                    if (event == FAILURE) failure = new Disconnected();
                    pending |= event;
                    if (held || ended) return;
                    held = true;
                }
                Events.this.run();
            }
        };
    }

    @Override
    public final void run() {
        while (true) {
            int event;
            Throwable problem;
            synchronized (lock) {
                event = ended ? 0 : Integer.lowestOneBit(pending);
                pending &= ~event;
                problem = failure;
                if (event == FAILURE || ended) failure = null;
                if (event == 0) held = false;
            }
            if (event == 0) {
                if (ended && problem != null) untold(problem);
                return;
            }
            deliver(event, problem);
        }
    }

    private void deliver(int event, Throwable problem) {
        try {
            if (event == READABLE) input.tellListener();
            else if (event == WRITABLE) output.tellListener();
            else handle(event, problem);
        } catch (Throwable thrown) {
            if (event == READABLE || event == WRITABLE) {
                fail(thrown);
            } else {
                end();
                exchange.app.log.error("cannot finish a request", thrown);
            }
        }
    }

    final void tellStreamListeners(Throwable problem) {
        try {
            if (input != null) input.tellListener(problem);
            if (output != null) output.tellListener(problem);
        } catch (Throwable thrown) {
            exchange.app.log.error("a stream listener failed", thrown);
        }
    }

    static final class Disconnected extends IOException {
        private static final long serialVersionUID = 1;

        Disconnected() {
            // Frameworks tell a client's departure from a fault by the first two words.
            super("Broken pipe: the client has closed the connection");
        }
    }

    final void end() {
        fallSilent();
        Native.end(exchange.id);
    }

    /** Nothing is delivered after this. */
    final void fallSilent() {
        synchronized (lock) {
            ended = true;
        }
        exchange.app.longLived.remove(this);
    }
}
