package serval.session;

import jakarta.servlet.ServletContext;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionAttributeListener;
import jakarta.servlet.http.HttpSessionBindingEvent;
import jakarta.servlet.http.HttpSessionBindingListener;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** One HTTP session in one generation. */
public final class Session implements HttpSession {
    private final Sessions owner;
    /** Apps lock the session itself, for as long as they like. */
    private final Object lock = new Object();

    final Map<String, Object> attributes = new ConcurrentHashMap<>();
    /** The container's own attributes, such as the user. They are carried over as the app's are. */
    final Map<String, Object> notes = new ConcurrentHashMap<>(2);

    final long created;
    volatile String id;
    volatile long lastAccessed;
    /** When the last request ended. */
    volatile long idleSince;

    volatile int maxInactiveSeconds;
    volatile boolean isNew = true;
    /** What the next generation has been given, once it has taken the session over. */
    volatile Snapshot handedOver;

    private volatile boolean valid = true;
    private boolean ending;
    private int requests;

    Session(Sessions owner, String id, long created, int maxInactiveSeconds) {
        this.owner = owner;
        this.id = id;
        this.created = lastAccessed = idleSince = created;
        this.maxInactiveSeconds = maxInactiveSeconds;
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

    /** Ends the use of the session by a request that began at {@code began}. */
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

    void end() {
        synchronized (lock) {
            if (ending) return;
            ending = true;
        }
        destroy();
    }

    /** Listeners can still read the session while they are told. */
    private void destroy() {
        List<HttpSessionListener> listeners = owner.listeners;
        for (int i = listeners.size() - 1; i >= 0; i--) {
            try {
                listeners.get(i).sessionDestroyed(new HttpSessionEvent(this));
            } catch (RuntimeException | LinkageError failure) {
                owner.log.error("a session listener failed", failure);
            }
        }
        owner.remove(this);
        valid = false;
        for (String name : attributes.keySet()) changed(name, attributes.remove(name), null);
    }

    public boolean isValid() {
        return valid;
    }

    public Object note(String name) {
        return notes.get(name);
    }

    public void note(String name, Object value) {
        if (value == null) notes.remove(name);
        else notes.put(name, value);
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
        return name == null ? null : attributes.get(name);
    }

    @Override
    public Enumeration<String> getAttributeNames() {
        checkValid();
        return Collections.enumeration(new ArrayList<>(attributes.keySet()));
    }

    @Override
    public void setAttribute(String name, Object value) {
        if (name == null) throw new IllegalArgumentException("a session attribute needs a name");
        if (value == null) {
            removeAttribute(name);
            return;
        }
        checkValid();
        if (value instanceof HttpSessionBindingListener bound && value != attributes.get(name)) {
            bound.valueBound(new HttpSessionBindingEvent(this, name, value));
        }
        changed(name, attributes.put(name, value), value);
    }

    @Override
    public void removeAttribute(String name) {
        checkValid();
        if (name != null) changed(name, attributes.remove(name), null);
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
                Session session = owner.enter(linkedId);
                if (session == null) throw new IllegalStateException("the session has ended, or has changed its id");
                try {
                    consumer.accept(session);
                } finally {
                    session.leave(began);
                }
            }
        };
    }

    private void checkValid() {
        if (!valid) throw new IllegalStateException("the session has been invalidated");
    }
}
