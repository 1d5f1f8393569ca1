package serval.container;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Keeps the container's threads and the app's from using a response at once.
 *
 * <p>Only an asynchronous request needs that: a timeout or a failure may come while a thread of the app is writing. When
 * the container then ends the response or shows an error page, it takes the response over, and to every other thread
 * it is closed.
 */
final class ResponseLock {
    /** For a response that one thread has to itself. It does nothing. */
    static final ResponseLock NONE = new ResponseLock(null);

    /** A write that takes longer is waiting for the client. */
    private static final long WRITE_PATIENCE_MILLIS = 1000;

    private final ReentrantLock mutex;
    private volatile Thread owner;

    ResponseLock() {
        this(new ReentrantLock());
    }

    private ResponseLock(ReentrantLock mutex) {
        this.mutex = mutex;
    }

    void enter() {
        if (mutex != null) mutex.lock();
    }

    void leave() {
        if (mutex != null) mutex.unlock();
    }

    /** Whether another thread has taken the response over. */
    boolean excludesThisThread() {
        if (mutex == null) return false;
        Thread sole = owner;
        return sole != null && sole != Thread.currentThread();
    }

    /** Shuts the other threads out. Returns false if one is still inside; {@link #enter} then waits for it. */
    boolean takeOver() {
        if (mutex == null) return true;
        owner = Thread.currentThread();
        try {
            if (!mutex.tryLock() && !mutex.tryLock(WRITE_PATIENCE_MILLIS, TimeUnit.MILLISECONDS)) return false;
        } catch (InterruptedException stopping) {
            Thread.currentThread().interrupt();
            return false;
        }
        mutex.unlock();
        return true;
    }

    /** The container's work goes on in this thread. */
    void follow() {
        if (owner != null) owner = Thread.currentThread();
    }

    /** The app may use the response from any thread again. */
    void release() {
        owner = null;
    }
}
