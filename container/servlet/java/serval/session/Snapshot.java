package serval.session;

import java.io.IOException;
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

    static Snapshot of(MemorySession session, Log log) {
        Snapshot snapshot = new Snapshot(session.id);
        snapshot.created = session.created;
        snapshot.lastAccessed = session.lastAccessed;
        snapshot.idleSince = session.idleSince;
        snapshot.maxInactiveSeconds = session.maxInactiveSeconds;
        snapshot.isValid = session.isValid();
        snapshot.store(Session.ATTRIBUTE, session.attributes, session, log);
        snapshot.store(Session.NOTE, session.notes, session, log);
        return snapshot;
    }

    private void store(char kind, Map<String, Object> source, MemorySession session, Log log) {
        for (Map.Entry<String, Object> entry : source.entrySet()) {
            session.willPassivate(entry.getValue());
            try {
                values.put(kind + entry.getKey(), Serialization.write(entry.getValue()));
            } catch (IOException failure) {
                warnOfLoss(entry.getKey(), failure, log);
            }
        }
    }

    void applyTo(MemorySession session, Log log) {
        if (!isValid) {
            session.end();
            return;
        }
        session.lastAccessed = Math.max(session.lastAccessed, lastAccessed);
        session.idleSince = Math.max(session.idleSince, idleSince);
        List<Object> activated = new ArrayList<>();
        for (Map.Entry<String, byte[]> entry : values.entrySet()) {
            Map<String, Object> target = session.values(entry.getKey().charAt(0));
            String name = entry.getKey().substring(1);
            if (entry.getValue() == null) {
                target.remove(name);
                continue;
            }
            try {
                Object value = Serialization.read(entry.getValue(), session);
                if (value != null) target.put(name, value);
                activated.add(value);
            } catch (IOException failure) {
                warnOfLoss(name, failure, log);
            }
        }
        for (Object value : activated) session.didActivate(value);
    }

    private static void warnOfLoss(String name, IOException failure, Log log) {
        log.warn("the session attribute " + name + " cannot be carried over: " + failure.getMessage());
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
}
