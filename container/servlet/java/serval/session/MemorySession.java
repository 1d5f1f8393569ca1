package serval.session;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A session while one generation holds it in its heap.
 *
 * <pre>
 * ACTIVATING -> ACTIVE -> ENDING
 *     |          |  ^
 *     |          v  |
 *     |       PASSIVATING
 *     v          v
 *       M O V E D
 * </pre>
 */
final class MemorySession extends Session {
    private static final int ACTIVATING = 0;
    private static final int ACTIVE = 1;
    private static final int ENDING = 2;
    private static final int PASSIVATING = 3;
    /** The session may live on, but not in this object. */
    private static final int MOVED = 4;

    /** A thread that has waited this long within one value is taken to hang. */
    private static final long HANG_NANOS = 2_000_000_000L;

    private final MemorySessions owner;
    /** Also the lock: apps lock the session itself, for as long as they like. */
    private final Usage usage = new Usage();

    private final Map<String, Object> attributes = new ConcurrentHashMap<>();
    private final Map<String, Object> notes = new ConcurrentHashMap<>(2);

    /** When the last request ended. */
    volatile long idleSince;

    private volatile int state = ACTIVATING;
    /** Null unless the session is being activated or passivated. */
    private volatile Move move = new Move();

    private static final class Move {
        Thread thread = Thread.currentThread();
        /** The value that is being passivated, and since when. */
        String key;

        long since;
        Set<String> hungKeys = Set.of();
        /** Later changes would be lost. */
        volatile boolean isSealed;
    }

    /** It is the current thread's to fill in, until {@link #finishActivation}. */
    MemorySession(MemorySessions owner, String id, long created, int maxInactiveSeconds) {
        super(owner, id, created, maxInactiveSeconds);
        this.owner = owner;
        idleSince = created;
    }

    void finishActivation(boolean hasSucceeded) {
        synchronized (usage) {
            if (state == ACTIVATING) state = hasSucceeded ? ACTIVE : MOVED;
            move = null;
            usage.notifyAll();
        }
    }

    /** Makes a new session active, and in use. */
    void begin() {
        synchronized (usage) {
            usage.add();
            finishActivation(true);
        }
    }

    /** Counts a request as using the session, unless that has ended, expired or moved. */
    boolean enter() {
        if (state == ACTIVATING) awaitActivation();
        if (expireIfDue()) return false;
        synchronized (usage) {
            if (state != ACTIVE) return false;
            usage.add();
            return true;
        }
    }

    private void awaitActivation() {
        boolean wasInterrupted = false;
        synchronized (usage) {
            while (state == ACTIVATING && move.thread != Thread.currentThread()) {
                try {
                    usage.wait();
                } catch (InterruptedException interrupted) {
                    wasInterrupted = true;
                }
            }
        }
        if (wasInterrupted) Thread.currentThread().interrupt();
    }

    /** After a failure to enter: whether the session is to be looked for again. */
    boolean isMoving() {
        Move current = move;
        return state >= PASSIVATING && (current == null || current.thread != Thread.currentThread());
    }

    @Override
    public void leave(long began) {
        lastAccessed = Math.max(lastAccessed, began);
        idleSince = System.currentTimeMillis();
        synchronized (usage) {
            usage.remove(began);
        }
    }

    /**
     * Returns {@link Handover#NO} if the current thread is now to passivate the session, or else why not.
     *
     * @param isFinal whether the generation is stopping, so that its requests can no longer be answered
     */
    int beginPassivation(boolean isFinal) {
        synchronized (usage) {
            if (isFinal && state == PASSIVATING && takeOverFromHungThread()) return Handover.NO;
            if (state != ACTIVE) return Handover.YES;
            if (!isFinal && !usage.isIdle()) return usage.refuse();
            move = new Move();
            state = PASSIVATING;
            return Handover.NO;
        }
    }

    private boolean takeOverFromHungThread() {
        if (move.key == null || System.nanoTime() - move.since < HANG_NANOS) return false;
        if (move.thread.getState() == Thread.State.RUNNABLE) return false;
        owner.passivation.noteHang(move.key);
        if (move.hungKeys.isEmpty()) move.hungKeys = ConcurrentHashMap.newKeySet();
        move.hungKeys.add(move.key);
        move.thread = Thread.currentThread();
        move.key = null;
        return true;
    }

    /** Notes which value is being passivated. False if another thread hangs in it. */
    boolean turnTo(String key) {
        synchronized (usage) {
            if (!isMover()) return true;
            move.key = key;
            move.since = System.nanoTime();
            return !move.hungKeys.contains(key);
        }
    }

    private boolean isMover() {
        Move current = move;
        return current != null && current.thread == Thread.currentThread();
    }

    void seal() {
        synchronized (usage) {
            if (isMover()) move.isSealed = true;
        }
    }

    /** False if another thread has taken the passivation over. Otherwise none will. */
    boolean finishWriting() {
        synchronized (usage) {
            if (isMover()) move.key = null;
            return isMover();
        }
    }

    void finishPassivation() {
        synchronized (usage) {
            state = MOVED;
            move = null;
        }
        vanish();
        // The app may keep this object for long, and the heap may have no room for the values twice.
        dropValues();
    }

    void undoPassivation() {
        if (!finishWriting()) return;
        try {
            for (Object value : attributes.values()) didActivate(value);
        } finally {
            synchronized (usage) {
                state = ACTIVE;
                move = null;
            }
        }
    }

    boolean isEnding() {
        return state == ENDING;
    }

    boolean isUnclaimed() {
        synchronized (usage) {
            return isNew && usage.isIdle() && state == ACTIVE;
        }
    }

    boolean endIfUnclaimed() {
        synchronized (usage) {
            if (!isUnclaimed()) return false;
            state = ENDING;
        }
        destroy();
        return true;
    }

    boolean expireIfDue() {
        synchronized (usage) {
            long idleMillis = System.currentTimeMillis() - idleSince;
            boolean isDue = maxInactiveSeconds > 0 && idleMillis >= maxInactiveSeconds * 1000L;
            if (!isDue || !usage.isIdle() || state != ACTIVE) return false;
            state = ENDING;
        }
        destroy();
        return true;
    }

    @Override
    public void invalidate() {
        if (state != MOVED) checkValid();
        end();
    }

    @Override
    void end() {
        boolean isHere;
        synchronized (usage) {
            if (state == ENDING || state == PASSIVATING && isMover()) return;
            isHere = state < PASSIVATING;
            if (isHere) state = ENDING;
        }
        if (isHere) destroy();
        else Handover.endMoved(owner.generation, id);
    }

    @Override
    void unregister() {
        if (owner.remove(this) && state == ENDING) Handover.noteEnd(owner.generation);
    }

    @Override
    String rename() {
        return owner.rename(this);
    }

    /** A copy, by key. */
    Map<String, Object> values() {
        Map<String, Object> all = new LinkedHashMap<>();
        for (Map.Entry<String, Object> value : attributes.entrySet()) {
            all.put(ATTRIBUTE + value.getKey(), value.getValue());
        }
        for (Map.Entry<String, Object> value : notes.entrySet()) all.put(NOTE + value.getKey(), value.getValue());
        return all;
    }

    void dropValues() {
        attributes.clear();
        notes.clear();
    }

    private Map<String, Object> values(char kind) {
        return kind == NOTE ? notes : attributes;
    }

    @Override
    Object get(char kind, String name) {
        return values(kind).get(name);
    }

    @Override
    Object put(char kind, String name, Object value) {
        Object old = value == null ? values(kind).remove(name) : values(kind).put(name, value);
        // Only code that holds the session outside a request gets here. It must not take a lost write for done.
        Move current = move;
        if (current != null && current.isSealed && !isMover() || state == MOVED) {
            throw new IllegalStateException("the session has moved to another version of the app");
        }
        return old;
    }

    @Override
    List<String> names() {
        return new ArrayList<>(attributes.keySet());
    }
}
