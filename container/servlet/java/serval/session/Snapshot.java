package serval.session;

import jakarta.servlet.http.HttpSessionActivationListener;
import jakarta.servlet.http.HttpSessionEvent;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import serval.bridge.Log;

/**
 * A session, or the changes to one, with no tie to a class loader. It is not changed once published.
 *
 * <p>Attributes are serialized one by one, so that one that cannot be carried costs only itself.
 */
final class Snapshot {
    private static final char ATTRIBUTE = 'a';
    private static final char NOTE = 'n';

    final String id;
    long created;
    long lastAccessed;
    long idleSince;
    int maxInactiveSeconds;
    boolean isWhole = true;
    boolean isValid = true;
    /** Keyed by kind and name. Null stands for a removal. */
    final Map<String, byte[]> values = new HashMap<>();
    /** Shared with the snapshots that replace this one while it waits. */
    Object reviving = new Object();

    Snapshot(String id) {
        this.id = id;
    }

    static Snapshot of(Session session, Log log) {
        Snapshot snapshot = new Snapshot(session.id);
        snapshot.created = session.created;
        snapshot.lastAccessed = session.lastAccessed;
        snapshot.idleSince = session.idleSince;
        snapshot.maxInactiveSeconds = session.maxInactiveSeconds;
        snapshot.isValid = session.isValid();
        snapshot.store(ATTRIBUTE, session.attributes, session, log);
        snapshot.store(NOTE, session.notes, session, log);
        return snapshot;
    }

    private void store(char kind, Map<String, Object> source, Session session, Log log) {
        for (Map.Entry<String, Object> entry : source.entrySet()) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
                if (entry.getValue() instanceof HttpSessionActivationListener listener) {
                    listener.sessionWillPassivate(new HttpSessionEvent(session));
                }
                out.writeObject(entry.getValue());
                out.flush();
                values.put(kind + entry.getKey(), bytes.toByteArray());
            } catch (IOException | RuntimeException | LinkageError | StackOverflowError failure) {
                log.warn("the session attribute " + entry.getKey() + " cannot be carried over: " + failure);
            }
        }
    }

    void applyTo(Session session, Log log) {
        if (!isValid) {
            session.end();
            return;
        }
        session.lastAccessed = Math.max(session.lastAccessed, lastAccessed);
        session.idleSince = Math.max(session.idleSince, idleSince);
        List<HttpSessionActivationListener> activated = new ArrayList<>();
        for (Map.Entry<String, byte[]> entry : values.entrySet()) {
            Map<String, Object> target = entry.getKey().charAt(0) == NOTE ? session.notes : session.attributes;
            String name = entry.getKey().substring(1);
            if (entry.getValue() == null) {
                target.remove(name);
                continue;
            }
            try (ObjectInputStream in = new AppObjectStream(
                    entry.getValue(), session.getServletContext().getClassLoader())) {
                Object value = in.readObject();
                target.put(name, value);
                if (value instanceof HttpSessionActivationListener listener) activated.add(listener);
            } catch (IOException
                    | ClassNotFoundException
                    | RuntimeException
                    | LinkageError
                    | StackOverflowError failure) {
                log.warn("the session attribute " + name + " cannot be carried over: " + failure);
            }
        }
        for (HttpSessionActivationListener listener : activated) {
            try {
                listener.sessionDidActivate(new HttpSessionEvent(session));
            } catch (RuntimeException | LinkageError failure) {
                log.error("a session activation listener failed", failure);
            }
        }
    }

    /** What turns {@code earlier} into this. A change of id ends the old session and begins another. */
    List<Snapshot> since(Snapshot earlier) {
        Snapshot change = copyAs(earlier.id);
        change.isWhole = false;
        if (!id.equals(earlier.id)) {
            change.isValid = false;
            return List.of(change, this);
        }
        for (String key : earlier.values.keySet()) change.values.put(key, null);
        for (Map.Entry<String, byte[]> entry : values.entrySet()) {
            if (Arrays.equals(entry.getValue(), earlier.values.get(entry.getKey())))
                change.values.remove(entry.getKey());
            else change.values.put(entry.getKey(), entry.getValue());
        }
        return List.of(change);
    }

    Snapshot followedBy(Snapshot later) {
        Snapshot both = later.copyAs(id);
        both.isWhole = isWhole || later.isWhole;
        both.isValid = isValid && later.isValid;
        both.reviving = reviving;
        // Changes that wait beside a whole session came from a still older generation, and were never applied to it.
        both.values.putAll(later.isWhole ? later.values : values);
        both.values.putAll(later.isWhole ? values : later.values);
        return both;
    }

    /** Without the values. */
    private Snapshot copyAs(String newId) {
        Snapshot copy = new Snapshot(newId);
        copy.created = created;
        copy.lastAccessed = lastAccessed;
        copy.idleSince = idleSince;
        copy.maxInactiveSeconds = maxInactiveSeconds;
        copy.isValid = isValid;
        return copy;
    }

    /** Finds classes in the app, and those that the app cannot see, such as {@link User}, in the container. */
    private static final class AppObjectStream extends ObjectInputStream {
        private final ClassLoader app;

        AppObjectStream(byte[] bytes, ClassLoader app) throws IOException {
            super(new ByteArrayInputStream(bytes));
            this.app = app;
        }

        @Override
        protected Class<?> resolveClass(ObjectStreamClass description) throws IOException, ClassNotFoundException {
            try {
                return Class.forName(description.getName(), false, app);
            } catch (ClassNotFoundException absent) {
                return super.resolveClass(description);
            }
        }

        @Override
        @SuppressWarnings("deprecation") // Deserialization needs the class without an instance.
        protected Class<?> resolveProxyClass(String[] names) throws ClassNotFoundException {
            Class<?>[] interfaces = new Class<?>[names.length];
            for (int i = 0; i < names.length; i++) interfaces[i] = Class.forName(names[i], false, app);
            return Proxy.getProxyClass(app, interfaces);
        }
    }
}
