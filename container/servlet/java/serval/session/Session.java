package serval.session;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionActivationListener;
import jakarta.servlet.http.HttpSessionAttributeListener;
import jakarta.servlet.http.HttpSessionBindingEvent;
import jakarta.servlet.http.HttpSessionBindingListener;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.function.Consumer;
import serval.text.Refusal;

/** One HTTP session as an app sees it, wherever its values are kept. */
public abstract class Session implements HttpSession {
    /** The kinds of value. Notes are the container's own attributes, such as the user. */
    static final char ATTRIBUTE = 'a';

    static final char NOTE = 'n';

    private final Sessions owner;
    long created;
    volatile String id;
    volatile long lastAccessed;
    volatile int maxInactiveSeconds;
    volatile boolean isNew = true;
    private volatile boolean valid = true;

    Session(Sessions owner, String id, long created, int maxInactiveSeconds) {
        this.owner = owner;
        this.id = id;
        this.created = lastAccessed = created;
        this.maxInactiveSeconds = maxInactiveSeconds;
    }

    /** Ends the use of the session by a request that began at {@code began}. */
    public abstract void leave(long began);

    /**
     * Stores what has been set or removed, for a response that is about to leave; if {@code thoroughly}, changes in
     * place too.
     */
    public void save(boolean thoroughly) {}

    /** Why changes to the session were not stored, if that has happened since the given time; else null. */
    public Refusal lossSince(long nanoTime) {
        return null;
    }

    abstract Object get(char kind, String name);

    /** Returns the old value. A null {@code value} removes. */
    abstract Object put(char kind, String name, Object value);

    abstract List<String> names();

    /** Refuses an attribute that could never be kept. */
    void checkStorable(String name, Object value) {}

    /** Gives the session a new id, and returns the old one. */
    abstract String rename();

    abstract void end();

    /** From now on no id leads to this object. */
    abstract void unregister();

    /** Listeners can still read the session while they are told. */
    void destroy() {
        List<HttpSessionListener> listeners = owner.listeners;
        for (int i = listeners.size() - 1; i >= 0; i--) {
            try {
                listeners.get(i).sessionDestroyed(new HttpSessionEvent(this));
            } catch (RuntimeException | LinkageError failure) {
                owner.log.error("a session listener failed", failure);
            }
        }
        vanish();
        for (String name : names()) changed(name, put(ATTRIBUTE, name, null), null);
    }

    /** Becomes invalid without telling anyone. */
    void vanish() {
        unregister();
        valid = false;
    }

    void willPassivate(Object value) {
        tellActivation(value, false);
    }

    void didActivate(Object value) {
        tellActivation(value, true);
    }

    private void tellActivation(Object value, boolean isActive) {
        if (!(value instanceof HttpSessionActivationListener listener)) return;
        try {
            if (isActive) listener.sessionDidActivate(new HttpSessionEvent(this));
            else listener.sessionWillPassivate(new HttpSessionEvent(this));
        } catch (RuntimeException | LinkageError failure) {
            owner.log.error("a session activation listener failed", failure);
        }
    }

    public boolean isValid() {
        return valid;
    }

    public Object note(String name) {
        return get(NOTE, name);
    }

    public void note(String name, Object value) {
        put(NOTE, name, value);
    }

    @Override
    public long getCreationTime() {
        checkValid();
        return created;
    }

    @Override
    public String getId() {
        return id;
    }

    @Override
    public long getLastAccessedTime() {
        checkValid();
        return lastAccessed;
    }

    @Override
    public ServletContext getServletContext() {
        return owner.context;
    }

    @Override
    public void setMaxInactiveInterval(int seconds) {
        maxInactiveSeconds = seconds;
    }

    @Override
    public int getMaxInactiveInterval() {
        return maxInactiveSeconds;
    }

    @Override
    public Object getAttribute(String name) {
        checkValid();
        return name == null ? null : get(ATTRIBUTE, name);
    }

    @Override
    public Enumeration<String> getAttributeNames() {
        checkValid();
        return Collections.enumeration(names());
    }

    @Override
    public void setAttribute(String name, Object value) {
        if (name == null) throw new IllegalArgumentException("a session attribute needs a name");
        if (value == null) {
            removeAttribute(name);
            return;
        }
        checkValid();
        checkStorable(name, value);
        if (value instanceof HttpSessionBindingListener bound && value != get(ATTRIBUTE, name)) {
            bound.valueBound(new HttpSessionBindingEvent(this, name, value));
        }
        changed(name, put(ATTRIBUTE, name, value), value);
    }

    @Override
    public void removeAttribute(String name) {
        checkValid();
        if (name != null) changed(name, put(ATTRIBUTE, name, null), null);
    }

    private void changed(String name, Object old, Object value) {
        if (old == null && value == null) return;
        HttpSessionBindingEvent event = new HttpSessionBindingEvent(this, name, old == null ? value : old);
        try {
            if (old instanceof HttpSessionBindingListener unbound && old != value) unbound.valueUnbound(event);
            for (HttpSessionAttributeListener listener : owner.attributeListeners) {
                if (old == null) listener.attributeAdded(event);
                else if (value == null) listener.attributeRemoved(event);
                else listener.attributeReplaced(event);
            }
        } catch (RuntimeException | LinkageError failure) {
            owner.log.error("a listener for the session attribute " + name + " failed", failure);
        }
    }

    @Override
    public void invalidate() {
        checkValid();
        end();
    }

    @Override
    public boolean isNew() {
        checkValid();
        return isNew;
    }

    @Override
    public Accessor getAccessor() {
        String linkedId = id;
        return new Accessor() {
            @Override
            public void access(Consumer<HttpSession> consumer) {
                long began = System.currentTimeMillis();
                long entered = System.nanoTime();
                Session session = owner.enter(linkedId);
                if (session == null) throw new IllegalStateException("the session has ended, or has changed its id");
                try {
                    consumer.accept(session);
                } finally {
                    session.leave(began);
                }
                session.checkKept(entered);
            }
        };
    }

    void checkKept(long sinceNanoTime) {
        Refusal loss = lossSince(sinceNanoTime);
        if (loss != null) throw loss;
    }

    void checkValid() {
        if (!valid) throw new IllegalStateException("the session has been invalidated");
    }
}
