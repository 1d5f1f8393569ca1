package serval.session;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A session that lives in one generation's heap. */
final class MemorySession extends Session {
    private final MemorySessions owner;
    /** Apps lock the session itself, for as long as they like. */
    private final Object lock = new Object();

    final Map<String, Object> attributes = new ConcurrentHashMap<>();
    final Map<String, Object> notes = new ConcurrentHashMap<>(2);

    /** When the last request ended. */
    volatile long idleSince;
    /** What the next generation has been given, once it has taken the session over. */
    volatile Snapshot handedOver;

    private boolean ending;
    private int requests;

    MemorySession(MemorySessions owner, String id, long created, int maxInactiveSeconds) {
        super(owner, id, created, maxInactiveSeconds);
        this.owner = owner;
        idleSince = created;
    }

    /** Counts a request as using the session, unless that has ended or expired. */
    boolean enter() {
        if (expireIfDue()) return false;
        synchronized (lock) {
            if (ending) return false;
            requests++;
            return true;
        }
    }

    @Override
    public void leave(long began) {
        lastAccessed = Math.max(lastAccessed, began);
        idleSince = System.currentTimeMillis();
        if (handedOver != null) owner.forwardChanges(this);
        synchronized (lock) {
            if (--requests == 0) lock.notifyAll();
        }
    }

    void awaitRequests(long millis) throws InterruptedException {
        long deadline = System.nanoTime() + millis * 1_000_000;
        synchronized (lock) {
            for (; requests > 0 && millis > 0; millis = (deadline - System.nanoTime()) / 1_000_000) lock.wait(millis);
        }
    }

    boolean isUnclaimed() {
        synchronized (lock) {
            return isNew && requests == 0;
        }
    }

    boolean expireIfDue() {
        synchronized (lock) {
            if (requests > 0 || handedOver != null || !isDue(idleSince, maxInactiveSeconds) || ending) return false;
            ending = true;
        }
        destroy();
        return true;
    }

    static boolean isDue(long idleSince, int maxInactiveSeconds) {
        return maxInactiveSeconds > 0 && System.currentTimeMillis() - idleSince >= maxInactiveSeconds * 1000L;
    }

    @Override
    void end() {
        synchronized (lock) {
            if (ending) return;
            ending = true;
        }
        destroy();
    }

    @Override
    void unregister() {
        owner.remove(this);
    }

    @Override
    String rename() {
        return owner.rename(this);
    }

    Map<String, Object> values(char kind) {
        return kind == NOTE ? notes : attributes;
    }

    @Override
    Object get(char kind, String name) {
        return values(kind).get(name);
    }

    @Override
    Object put(char kind, String name, Object value) {
        return value == null ? values(kind).remove(name) : values(kind).put(name, value);
    }

    @Override
    List<String> names() {
        return new ArrayList<>(attributes.keySet());
    }
}
