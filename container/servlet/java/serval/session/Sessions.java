package serval.session;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpSessionAttributeListener;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionIdListener;
import jakarta.servlet.http.HttpSessionListener;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import serval.bridge.Log;
import serval.bridge.Native;
import serval.text.Refusal;

/**
 * The sessions of one generation.
 *
 * <p>After a redeploy a session moves when the new generation first needs it, once the old one's requests have finished
 * with it. If they take too long it is copied, and the attributes that they change afterwards follow. The sessions that
 * nobody asked for move when the old generation stops. Between generations a session is a {@link Snapshot}.
 */
public final class Sessions implements Runnable {
    private static final long SWEEP_MILLIS = 2_000;
    /** Requests that the old generation has accepted get this long to reach their sessions. */
    private static final long SETTLE_MILLIS = 200;

    private static final long HAND_OVER_MILLIS = 3_000;

    public final List<HttpSessionListener> listeners = new CopyOnWriteArrayList<>();
    public final List<HttpSessionIdListener> idListeners = new ArrayList<>();
    public final List<HttpSessionAttributeListener> attributeListeners = new ArrayList<>();
    final ServletContext context;
    final Log log;
    private final long generation;
    private final int limit;
    private final File file;
    private final Map<String, Session> byId = new ConcurrentHashMap<>();
    private final Object renaming = new Object();
    private volatile Lineage lineage = new Lineage();
    private volatile boolean sweeping;
    private volatile boolean settled;

    /** @param file where sessions wait while no generation runs */
    public Sessions(ServletContext context, long generation, int limit, File file, Log log) {
        this.context = context;
        this.generation = generation;
        this.limit = limit;
        this.file = file;
        this.log = log;
    }

    /** Becomes the heir of {@code previous} or, if that is null or has stopped, of the saved sessions. */
    public void inherit(Sessions previous) {
        if (previous != null && previous.lineage.succeed(this)) {
            lineage = previous.lineage;
        } else {
            lineage.found(this);
            try {
                if (file.exists()) SessionFile.consume(file, lineage.waiting);
            } catch (IOException unreadable) {
                log.warn("cannot restore the sessions in " + file + ": " + unreadable);
            }
        }
        if (!lineage.isQuiet()) startSweeping();
    }

    /** Whether no id can lead to a session. */
    public boolean isEmpty() {
        return byId.isEmpty() && lineage.isQuiet();
    }

    /** The session that a client has named, counted as in use until {@link Session#leave}; or null. */
    public Session enter(String id) {
        if (!lineage.isQuiet()) takeOver(id);
        Session session = byId.get(id);
        if (session == null || !session.enter()) return null;
        session.isNew = false;
        return session;
    }

    /** A new session, counted as in use. */
    public Session create(int maxInactiveSeconds) {
        if (isFull()) endUnclaimed();
        if (isFull()) throw new Refusal(503, "The app has reached its limit of " + limit + " sessions.");
        Session session = new Session(this, Native.randomId(), System.currentTimeMillis(), maxInactiveSeconds);
        session.enter();
        add(session);
        for (HttpSessionListener listener : listeners) {
            try {
                listener.sessionCreated(new HttpSessionEvent(session));
            } catch (RuntimeException | LinkageError failure) {
                log.error("a session listener failed", failure);
            }
        }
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
        List<Session> unclaimed = new ArrayList<>();
        for (Session session : byId.values()) {
            if (session.isUnclaimed()) unclaimed.add(session);
        }
        unclaimed.sort(Comparator.comparingLong(session -> session.created));
        for (Session session : unclaimed.subList(0, (unclaimed.size() + 1) / 2)) session.end();
    }

    public void changeId(Session session) {
        String fresh = Native.randomId();
        String old;
        // Requests of one client may log in at once, or one may end the session. No id may be left behind.
        synchronized (renaming) {
            old = session.id;
            if (byId.get(old) != session) throw new IllegalStateException("the session has been invalidated");
            byId.put(session.id = fresh, session);
            byId.remove(old);
        }
        for (HttpSessionIdListener listener : idListeners) {
            listener.sessionIdChanged(new HttpSessionEvent(session), old);
        }
    }

    private void add(Session session) {
        byId.put(session.id, session);
        Native.countSessions(generation, 1);
        startSweeping();
    }

    void remove(Session session) {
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
                    if (!snapshot.isWhole || Session.isDue(snapshot.idleSince, snapshot.maxInactiveSeconds)) {
                        revive(snapshot.id);
                    }
                }
            }
            for (Session session : byId.values()) session.expireIfDue();
        } finally {
            sweeping = false;
            if (!isEmpty()) startSweeping();
        }
    }

    private void takeOver(String id) {
        if (!byId.containsKey(id)) {
            for (Sessions older : lineage.olderThan(this)) older.askFor(id);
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
        Session session = byId.get(id);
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

    private void handOver(Session session) {
        synchronized (session.notes) {
            if (session.handedOver != null || !session.isValid()) return;
            Snapshot snapshot = Snapshot.of(session, log);
            lineage.publish(snapshot);
            session.handedOver = snapshot;
        }
    }

    void forwardChanges(Session session) {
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
                    Session known = byId.get(id);
                    if (known != null) {
                        snapshot.applyTo(known, log);
                    } else if (snapshot.isWhole && snapshot.isValid) {
                        Session session = new Session(this, id, snapshot.created, snapshot.maxInactiveSeconds);
                        snapshot.applyTo(session, log);
                        add(session);
                    }
                } finally {
                    lineage.waiting.remove(id, snapshot);
                }
            }
        }
    }

    /** Leaves the lineage, in case {@link #stop} was never reached. */
    public void abandon() {
        lineage.leave(this);
    }

    /** Passes the sessions to an heir. Without one they are saved if {@code save} is set, and else ended. */
    public void stop(boolean save) {
        boolean passOn = save || lineage.hasHeir(this);
        for (Session session : byId.values()) {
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
