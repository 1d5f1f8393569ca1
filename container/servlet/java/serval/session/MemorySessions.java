package serval.session;

import jakarta.servlet.ServletContext;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import serval.bridge.Log;
import serval.bridge.Native;

/**
 * Sessions that live in one generation's heap.
 *
 * <p>After a redeploy a session moves when the new generation first needs it, once the old one's requests have finished
 * with it. If they take too long it is copied, and the attributes that they change afterwards follow. The sessions that
 * nobody asked for move when the old generation stops. Between generations a session is a {@link Snapshot}.
 */
public final class MemorySessions extends Sessions implements Runnable {
    private static final long SWEEP_MILLIS = 2_000;
    /** Requests that the old generation has accepted get this long to reach their sessions. */
    private static final long SETTLE_MILLIS = 200;

    private static final long HAND_OVER_MILLIS = 3_000;

    private final File file;
    private final Map<String, MemorySession> byId = new ConcurrentHashMap<>();
    private final Object renaming = new Object();
    private volatile Lineage lineage = new Lineage();
    private volatile boolean sweeping;
    private volatile boolean settled;

    /** @param file where sessions wait while no generation runs */
    public MemorySessions(ServletContext context, long generation, int limit, File file, Log log) {
        super(context, generation, limit, log);
        this.file = file;
    }

    /** Becomes the heir of {@code previous} or, if that is null or has stopped, of the saved sessions. */
    @Override
    public void start(Sessions previous) {
        if (previous instanceof MemorySessions older && older.lineage.succeed(this)) {
            lineage = older.lineage;
        } else {
            lineage.found(this);
            try {
                if (file.exists()) SessionFile.consume(file, lineage.waiting);
            } catch (IOException unreadable) {
                log.warn("cannot restore the sessions in " + file + ": " + unreadable.getMessage());
            }
        }
        if (!lineage.isQuiet()) startSweeping();
    }

    /** Any request keeps its session from expiring. */
    @Override
    public boolean entersEagerly() {
        return !isEmpty();
    }

    /** Whether no id can lead to a session. */
    private boolean isEmpty() {
        return byId.isEmpty() && lineage.isQuiet();
    }

    @Override
    public Session enter(String id) {
        if (!lineage.isQuiet()) takeOver(id);
        MemorySession session = byId.get(id);
        if (session == null || !session.enter()) return null;
        session.isNew = false;
        return session;
    }

    @Override
    Session begin(int maxInactiveSeconds) {
        if (isFull()) endUnclaimed();
        if (isFull()) return null;
        MemorySession session =
                new MemorySession(this, Native.randomId(), System.currentTimeMillis(), maxInactiveSeconds);
        session.enter();
        add(session);
        return session;
    }

    private boolean isFull() {
        return byId.size() + lineage.waiting.size() >= limit;
    }

    /**
     * Ends the older half of the sessions that no client came back to. Clients without cookies leave one for each
     * request.
     */
    private void endUnclaimed() {
        List<MemorySession> unclaimed = new ArrayList<>();
        for (MemorySession session : byId.values()) {
            if (session.isUnclaimed()) unclaimed.add(session);
        }
        unclaimed.sort(Comparator.comparingLong(session -> session.created));
        for (MemorySession session : unclaimed.subList(0, (unclaimed.size() + 1) / 2)) session.end();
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

    private void add(MemorySession session) {
        byId.put(session.id, session);
        Native.countSessions(generation, 1);
        startSweeping();
    }

    void remove(MemorySession session) {
        synchronized (renaming) {
            if (!byId.remove(session.id, session)) return;
        }
        Native.countSessions(generation, -1);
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
            if (lineage.isNewest(this)) {
                for (Snapshot snapshot : lineage.waiting.values()) {
                    if (!snapshot.isWhole || MemorySession.isDue(snapshot.idleSince, snapshot.maxInactiveSeconds)) {
                        revive(snapshot.id);
                    }
                }
            }
            for (MemorySession session : byId.values()) session.expireIfDue();
        } finally {
            sweeping = false;
            if (!isEmpty()) startSweeping();
        }
    }

    private void takeOver(String id) {
        if (!byId.containsKey(id)) {
            for (MemorySessions older : lineage.olderThan(this)) older.askFor(id);
        }
        if (lineage.isNewest(this) || !byId.containsKey(id)) revive(id);
    }

    /**
     * Runs on the heir's thread. The work is done on one of this generation, so that nothing of it sticks to that
     * thread.
     */
    private void askFor(String id) {
        if (!settled) Native.awaitRequests(generation, SETTLE_MILLIS);
        settled = true;
        MemorySession session = byId.get(id);
        if (session == null || session.handedOver != null) return;
        CountDownLatch done = new CountDownLatch(1);
        Native.execute(generation, new Runnable() {
            @Override
            public void run() {
                try {
                    session.awaitRequests(HAND_OVER_MILLIS);
                } catch (InterruptedException ignored) {
                    // The generation is stopping, so there is no use in waiting.
                } finally {
                    handOver(session);
                    done.countDown();
                }
            }
        });
        try {
            for (int turn = 0; turn < 100 && session.handedOver == null; turn++) {
                if (done.await(100, TimeUnit.MILLISECONDS)) break;
            }
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private void handOver(MemorySession session) {
        synchronized (session.notes) {
            if (session.handedOver != null || !session.isValid()) return;
            Snapshot snapshot = Snapshot.of(session, log);
            lineage.publish(snapshot);
            session.handedOver = snapshot;
        }
    }

    void forwardChanges(MemorySession session) {
        synchronized (session.notes) {
            Snapshot now = Snapshot.of(session, log);
            for (Snapshot change : now.since(session.handedOver)) lineage.publish(change);
            session.handedOver = now;
        }
    }

    private void revive(String id) {
        // The snapshot stays visible until the session is, so that a second request for it waits here.
        for (Snapshot snapshot; (snapshot = lineage.waiting.get(id)) != null; ) {
            synchronized (snapshot.reviving) {
                if (lineage.waiting.get(id) != snapshot) continue;
                try {
                    MemorySession known = byId.get(id);
                    if (known != null) {
                        snapshot.applyTo(known, log);
                    } else if (snapshot.isWhole && snapshot.isValid) {
                        MemorySession session =
                                new MemorySession(this, id, snapshot.created, snapshot.maxInactiveSeconds);
                        snapshot.applyTo(session, log);
                        add(session);
                    }
                } finally {
                    lineage.waiting.remove(id, snapshot);
                }
            }
        }
    }

    @Override
    public void abandon() {
        lineage.leave(this);
    }

    /** Passes the sessions to an heir. Without one they are saved if {@code save} is set, and else ended. */
    @Override
    public void stop(boolean save) {
        boolean passOn = save || lineage.hasHeir(this);
        for (MemorySession session : byId.values()) {
            if (!passOn && session.handedOver == null) session.end();
            else if (!session.expireIfDue()) handOver(session);
        }
        if (!lineage.leave(this) || !save || lineage.waiting.isEmpty()) return;
        try {
            SessionFile.write(file, lineage.waiting.values());
        } catch (IOException failure) {
            log.error("cannot save the sessions to " + file, failure);
        }
    }
}
