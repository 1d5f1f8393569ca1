package serval.session;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpSessionAttributeListener;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionIdListener;
import jakarta.servlet.http.HttpSessionListener;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import serval.bridge.Log;
import serval.text.Refusal;

/** The sessions of one generation: {@link MemorySessions} or {@link SharedSessions}. */
public abstract class Sessions {
    public final List<HttpSessionListener> listeners = new CopyOnWriteArrayList<>();
    public final List<HttpSessionIdListener> idListeners = new ArrayList<>();
    public final List<HttpSessionAttributeListener> attributeListeners = new ArrayList<>();
    final ServletContext context;
    final Log log;
    final long generation;
    final int limit;
    private final Object sharingIds = new Object();

    Sessions(ServletContext context, long generation, int limit, Log log) {
        this.context = context;
        this.generation = generation;
        this.limit = limit;
        this.log = log;
    }

    /** Called once the app has started. */
    public abstract void start();

    /** Whether a request that names a session enters it at once, and not only when the app asks for it. */
    public abstract boolean entersEagerly();

    /** Whether the session is with this generation, as far as it knows without asking anyone. */
    public abstract boolean holds(String id);

    /**
     * The session that a client has named, counted as in use until {@link Session#leave}; or null.
     *
     * @throws HeldElsewhere if another generation has to serve it
     */
    public abstract Session enter(String id);

    /**
     * For a request that may enter the session later: keeps other generations away from it until {@link #cancel}.
     *
     * @return whether other requests had reserved it already
     * @throws HeldElsewhere if another generation has to serve it
     */
    public boolean reserve(String id) {
        return false;
    }

    /** Cancels a reservation. A request has one for each session that it makes, too. */
    public void cancel(String id, long began) {}

    /**
     * A new session, counted as in use.
     *
     * @param sharedId the id in a cookie that other apps use too, or null. It stays if one of them has a session by it.
     */
    public Session create(int maxInactiveSeconds, String sharedId) {
        if (sharedId == null || !Handover.belongsToAnotherApp(generation, sharedId)) {
            return announce(begin(maxInactiveSeconds, null));
        }
        Session session;
        synchronized (sharingIds) {
            // Another request of the client may have made it just now.
            session = enterIfHere(sharedId);
            if (session != null) return session;
            session = begin(maxInactiveSeconds, sharedId);
        }
        return announce(session);
    }

    private Session enterIfHere(String id) {
        try {
            reserve(id);
            Session session = null;
            try {
                return session = enter(id);
            } finally {
                if (session == null) cancel(id, System.currentTimeMillis());
            }
        } catch (HeldElsewhere justReplaced) {
            return null;
        }
    }

    private Session announce(Session session) {
        if (session == null) throw new Refusal(503, "The app has reached its limit of " + limit + " sessions.");
        for (HttpSessionListener listener : listeners) {
            try {
                listener.sessionCreated(new HttpSessionEvent(session));
            } catch (RuntimeException | LinkageError failure) {
                log.error("a session listener failed", failure);
            }
        }
        return session;
    }

    /** Null at the limit. */
    abstract Session begin(int maxInactiveSeconds, String sharedId);

    public void changeId(Session session) {
        String old = session.rename();
        for (HttpSessionIdListener listener : idListeners) {
            listener.sessionIdChanged(new HttpSessionEvent(session), old);
        }
    }

    /** Answers another generation, or another app. {@link Handover} has the questions and answers. */
    public abstract int answer(int question, String id);

    /** For {@link Handover#END}. */
    int end(String id) {
        Session session = enterIfHere(id);
        if (session == null) return Handover.NO;
        session.end();
        return Handover.YES;
    }

    /**
     * Gives up every session. Several threads may be in here, if the app's code holds up one.
     *
     * @param isEnding whether the app is being undeployed
     * @return whether none is left
     */
    public abstract boolean stop(boolean isEnding);
}
