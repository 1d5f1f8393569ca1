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

    Sessions(ServletContext context, long generation, int limit, Log log) {
        this.context = context;
        this.generation = generation;
        this.limit = limit;
        this.log = log;
    }

    /** Called once the app has started. {@code previous} belongs to the generation that it replaces, or is null. */
    public abstract void start(Sessions previous);

    /** Whether a request that names a session enters it at once, and not only when the app asks for it. */
    public abstract boolean entersEagerly();

    /** The session that a client has named, counted as in use until {@link Session#leave}; or null. */
    public abstract Session enter(String id);

    /** A new session, counted as in use. */
    public Session create(int maxInactiveSeconds) {
        Session session = begin(maxInactiveSeconds);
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
    abstract Session begin(int maxInactiveSeconds);

    public void changeId(Session session) {
        String old = session.rename();
        for (HttpSessionIdListener listener : idListeners) {
            listener.sessionIdChanged(new HttpSessionEvent(session), old);
        }
    }

    /** @param save whether the app is expected back, though no generation has taken over */
    public abstract void stop(boolean save);

    /** Lets go of the generation, in case {@link #stop} was never reached. */
    public abstract void abandon();
}
