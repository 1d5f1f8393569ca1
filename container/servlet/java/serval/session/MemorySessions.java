package serval.session;

import jakarta.servlet.ServletContext;
import java.io.IOException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Log;
import serval.bridge.Native;
import serval.text.Refusal;

/**
 * The sessions that one generation holds in its heap.
 *
 * <p>It gives one up when a newer generation asks for it, and all when it stops. It takes one in when a request names it,
 * or when it is to end.
 */
public final class MemorySessions extends Sessions implements Runnable {
    private static final long SWEEP_MILLIS = 2_000;

    final Passivation passivation;
    private final Map<String, MemorySession> byId = new ConcurrentHashMap<>();
    /** Those that no client has come back to, oldest first. Clients without cookies leave one for each request. */
    private final Set<MemorySession> unclaimed = new LinkedHashSet<>();

    private final Object renaming = new Object();
    /** No older generation has sessions left, and none is saved. */
    private volatile boolean hasTakenAll;

    private volatile boolean hasGivenUpAny;
    private volatile boolean sweeping;
    private volatile boolean stopped;

    public MemorySessions(ServletContext context, long generation, int limit, Log log) {
        super(context, generation, limit, log);
        passivation = new Passivation(generation, log);
    }

    @Override
    public void start() {
        Handover.join(generation);
        hasTakenAll = Handover.isAlone(generation);
        if (!hasTakenAll) startSweeping();
    }

    /** Any request keeps its session from expiring. */
    @Override
    public boolean entersEagerly() {
        return !isEmpty();
    }

    /** Whether no id can lead to a session. The order of the tests matters, as sessions come and go meanwhile. */
    private boolean isEmpty() {
        return hasTakenAll && byId.isEmpty() && !hasGivenUpAny;
    }

    @Override
    public boolean holds(String id) {
        return byId.containsKey(id);
    }

    @Override
    public Session enter(String id) {
        while (true) {
            boolean isAllHere = hasTakenAll;
            MemorySession session = byId.get(id);
            if (session != null && session.enter()) return claim(session);
            if (session != null ? !session.isMoving() : isAllHere && !hasGivenUpAny) return null;
            if (stopped) throw Handover.notServing();
            Handover.await(generation, id);
            if (session != null) Thread.yield();
            if (!activate(id, false)) return null;
        }
    }

    private Session claim(MemorySession session) {
        if (session.isNew) {
            session.isNew = false;
            synchronized (unclaimed) {
                unclaimed.remove(session);
            }
        }
        return session;
    }

    /**
     * Takes in a saved session. False if there is none. It may be gone again when this returns.
     *
     * @param isToEnd whether it is wanted only for the sake of the listeners
     */
    private boolean activate(String id, boolean isToEnd) {
        // Other requests for the session wait at this object, and a newer generation sees it in use.
        MemorySession session = new MemorySession(this, id, 0, 0);
        if (byId.putIfAbsent(id, session) != null) return true;
        boolean isActive = false;
        try {
            long record = Handover.take(generation, id);
            if (record == Handover.ABSENT || record == Handover.NOT_CURRENT) return record != Handover.ABSENT;
            read(record, session, isToEnd);
            isActive = true;
            for (Object value : session.values().values()) session.didActivate(value);
            startSweeping();
            return true;
        } catch (IOException generationStopped) {
            throw Handover.notServing();
        } finally {
            if (!isActive) byId.remove(id, session);
            session.finishActivation(isActive);
        }
    }

    private void read(long record, MemorySession session, boolean isToEnd) throws IOException {
        boolean hasHead = false;
        try {
            List<String> keys = passivation.readHead(record, session);
            hasHead = true;
            passivation.readValues(record, keys, session);
        } catch (OutOfMemoryError full) {
            session.dropValues();
            if (!isToEnd || !hasHead) {
                hasGivenUpAny = true;
                Handover.putBack(generation, record);
                throw new Refusal(503, "The app has no memory for the session. Please try again shortly.");
            }
        }
        Handover.dropRecord(generation, record);
    }

    @Override
    Session begin(int maxInactiveSeconds, String sharedId) {
        if (stopped) throw Handover.notServing();
        String id = sharedId == null || byId.containsKey(sharedId) ? Native.randomId() : sharedId;
        MemorySession session = new MemorySession(this, id, System.currentTimeMillis(), maxInactiveSeconds);
        session.begin();
        while (!Handover.admit(generation, limit)) {
            if (!endOneUnclaimed()) return null;
        }
        try {
            synchronized (unclaimed) {
                unclaimed.add(session);
            }
            byId.put(id, session);
        } catch (OutOfMemoryError full) {
            remove(session);
            Handover.noteEnd(generation);
            throw full;
        }
        startSweeping();
        return session;
    }

    /** False if there is none. */
    private boolean endOneUnclaimed() {
        String id = hasTakenAll ? null : Handover.nextToEnd(generation, true);
        MemorySession session = id != null ? activateToEnd(id) : oldestUnclaimed();
        if (session != null) session.endIfUnclaimed();
        return id != null || session != null;
    }

    private MemorySession activateToEnd(String id) {
        return activate(id, true) ? byId.get(id) : null;
    }

    private MemorySession oldestUnclaimed() {
        synchronized (unclaimed) {
            // It passes only those whose first request is still running.
            for (MemorySession session : unclaimed) {
                if (session.isUnclaimed()) return session;
            }
            return null;
        }
    }

    String rename(MemorySession session) {
        String fresh = Native.randomId();
        // Requests of one client may log in at once, or one may end the session. No id may be left behind.
        synchronized (renaming) {
            String old = session.id;
            if (byId.get(old) != session) throw new IllegalStateException("the session has been invalidated");
            byId.put(session.id = fresh, session);
            byId.remove(old);
            return old;
        }
    }

    /** Returns whether it was here. */
    boolean remove(MemorySession session) {
        if (session.isNew) {
            synchronized (unclaimed) {
                unclaimed.remove(session);
            }
        }
        synchronized (renaming) {
            return byId.remove(session.id, session);
        }
    }

    private void startSweeping() {
        if (sweeping) return;
        synchronized (this) {
            if (!sweeping) Native.schedule(generation, this, SWEEP_MILLIS);
            sweeping = true;
        }
    }

    /** Ends the sessions that have expired. */
    @Override
    public void run() {
        try {
            for (MemorySession session : byId.values()) session.expireIfDue();
            if (hasTakenAll && !hasGivenUpAny) return;
            for (String id; !stopped && (id = Handover.nextToEnd(generation, false)) != null; ) {
                MemorySession session = activateToEnd(id);
                if (session != null) session.expireIfDue();
            }
            hasTakenAll = Handover.isAlone(generation);
        } finally {
            sweeping = false;
            if (!isEmpty() && !stopped) startSweeping();
        }
    }

    @Override
    public int answer(int question, String id) {
        MemorySession session = question == Handover.RELEASE_UNCLAIMED ? oldestUnclaimed() : byId.get(id);
        if (question == Handover.END) return end(id);
        if (session == null || session.isEnding()) return Handover.NO;
        return question == Handover.HAS ? Handover.YES : passivate(session);
    }

    private int passivate(MemorySession session) {
        int refusal = session.beginPassivation(stopped);
        if (refusal != Handover.NO) return refusal;
        hasGivenUpAny = true;
        try {
            long record = passivation.write(session);
            if (!session.finishWriting()) {
                Handover.dropRecord(generation, record);
                return Handover.YES;
            }
            Handover.save(
                    generation,
                    record,
                    session.id,
                    session.created,
                    session.lastAccessed,
                    session.idleSince,
                    session.maxInactiveSeconds,
                    session.isNew);
        } catch (IOException | RuntimeException | Error failure) {
            // With less in the heap, a later try may succeed. Until then this generation can serve the session.
            session.undoPassivation();
            if (!(failure instanceof OutOfMemoryError)) log.error("a session cannot be saved", failure);
            return Handover.OVERDUE;
        }
        session.finishPassivation();
        return Handover.NO;
    }

    @Override
    public boolean stop(boolean isEnding) {
        stopped = true;
        for (MemorySession session : byId.values()) {
            // A listener may hang in one that is ending.
            if (session.isEnding()) session.unregister();
            else if (isEnding) session.end();
            else if (!session.expireIfDue()) passivate(session);
        }
        for (String id; isEnding && (id = Handover.nextToEnd(generation, false)) != null; ) {
            MemorySession session = activateToEnd(id);
            if (session != null) session.end();
        }
        return byId.isEmpty();
    }
}
