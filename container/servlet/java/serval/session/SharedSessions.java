package serval.session;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Log;
import serval.bridge.Native;
import serval.text.Refusal;

/**
 * Sessions that live in a store, which every instance and every generation of the app shares.
 *
 * <p>An id is the session's key in the store, followed by 128 random bits. A change of id replaces only those, so the
 * requests that are under way elsewhere keep their session.
 */
public final class SharedSessions extends Sessions implements Runnable {
    private static final long SWEEP_MILLIS = 1_000;
    private static final int KEY_LENGTH = 16;
    private static final int ID_LENGTH = KEY_LENGTH + 32;

    final Store store;
    /** By key. Requests for one session share its copy, and so its objects, as they do in memory. */
    final Map<String, SharedSession> copies = new ConcurrentHashMap<>();

    private final Reservations reservations;
    /** The keys of ended sessions that the store has not been told to delete. */
    private final Set<String> undeleted = ConcurrentHashMap.newKeySet();

    private volatile boolean stopped;

    private SharedSessions(ServletContext context, long generation, int limit, String app, Log log) {
        super(context, generation, limit, log);
        store = new Store(app);
        reservations = new Reservations(generation);
    }

    /** Unlike a constructor, this does not make the verifier load the class for apps that do not use it. */
    public static Sessions of(ServletContext context, long generation, int limit, String app, Log log) {
        return new SharedSessions(context, generation, limit, app, log);
    }

    @Override
    public void start() {
        Handover.join(generation);
        Native.schedule(generation, this, 0);
    }

    @Override
    public boolean entersEagerly() {
        return false;
    }

    @Override
    public boolean holds(String id) {
        return isWellFormed(id) && reservations.has(keyOf(id));
    }

    @Override
    public boolean reserve(String id) {
        return isWellFormed(id) && reservations.reserve(keyOf(id));
    }

    @Override
    public void cancel(String id, long began) {
        if (isWellFormed(id)) reservations.cancel(keyOf(id), began);
    }

    @Override
    public int answer(int question, String id) {
        if (question == Handover.RELEASE) return reservations.release(id);
        boolean has = question == Handover.HAS && isWellFormed(id) && store.ask("has", keyOf(id), id) != null;
        return has ? Handover.YES : Handover.NO;
    }

    private static String keyOf(String id) {
        return id.substring(0, KEY_LENGTH);
    }

    @Override
    public Session enter(String id) {
        if (!isWellFormed(id)) return null;
        SharedSession session = copyOf(keyOf(id));
        if (!session.enter(id)) return null;
        SharedSession earlier = copies.putIfAbsent(session.key, session);
        if (earlier == null || earlier == session) return session;
        // Another request has made a copy at the same time.
        session.leave(0);
        return enter(id);
    }

    private static boolean isWellFormed(String id) {
        if (id.length() != ID_LENGTH) return false;
        for (int i = 0; i < ID_LENGTH; i++) {
            char c = id.charAt(i);
            if ((c < '0' || c > '9') && (c < 'A' || c > 'F')) return false;
        }
        return true;
    }

    private SharedSession copyOf(String key) {
        SharedSession copy = copies.get(key);
        return copy != null ? copy : new SharedSession(this, key);
    }

    @Override
    Session begin(int maxInactiveSeconds, String sharedId) {
        String id = sharedId != null ? sharedId : keyOf(Native.randomId()) + Native.randomId();
        SharedSession session = new SharedSession(this, keyOf(id));
        // The key may be that of a session which has another id by now.
        if (!session.create(id, maxInactiveSeconds)) return sharedId == null ? null : begin(maxInactiveSeconds, null);
        reservations.reserveNew(session.key);
        copies.put(session.key, session);
        return session;
    }

    /** For a session whose end this instance tells the listeners of. */
    void delete(String key) {
        try {
            store.ask("delete", key);
            undeleted.remove(key);
        } catch (Refusal logged) {
            undeleted.add(key);
        }
    }

    /** The sweep. Every instance runs it, and the store gives each expired session to one of them. */
    @Override
    public synchronized void run() {
        if (stopped) return;
        try {
            for (String key : undeleted) delete(key);
            for (SharedSession copy : copies.values()) copy.tend();
            for (boolean more = true; more && !stopped; ) more = expireSome();
            for (HttpSessionListener listener : listeners) {
                if (listener instanceof SessionHolder holder) tellOfEnded(holder);
            }
        } catch (Refusal logged) {
            // The next sweep tries again.
        } finally {
            Native.schedule(generation, this, SWEEP_MILLIS);
        }
    }

    private boolean expireSome() {
        Store.Reply due = store.ask("due", "");
        Handover.setCount(generation, due.number());
        boolean found = false;
        while (due.hasMore() && !stopped) found |= copyOf(due.text()).expire();
        return found;
    }

    private void tellOfEnded(SessionHolder holder) {
        Map<String, HttpSession> held = new HashMap<>();
        for (HttpSession session : holder.heldSessions()) {
            if (session instanceof SharedSession shared) held.put(shared.key, shared);
        }
        if (held.isEmpty()) return;
        for (Store.Reply ended = store.ask("ended", "", held.keySet().toArray()); ended.hasMore(); ) {
            holder.sessionDestroyed(new HttpSessionEvent(held.get(ended.text())));
        }
    }

    /** The sessions stay, even at an undeploy: other instances may still serve the app. */
    @Override
    public boolean stop(boolean isEnding) {
        stopped = true;
        // Waits for a sweep that is telling the app's listeners.
        synchronized (this) {
            copies.clear();
        }
        return true;
    }
}
