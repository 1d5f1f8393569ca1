package serval.session;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import serval.bridge.Log;

/**
 * The attributes and notes of a {@link SharedSession}, and which of them differ from the store's.
 *
 * <p>A value is deserialized when it is first asked for. One that has been <em>lent</em> to the app may be changed in
 * place, so each save serializes it and compares the bytes. Serializing runs the app's code and takes the app's locks,
 * so it is done without this object's; tickets then tell which of two drafts is the later.
 */
final class SharedValues {
    private static final byte[] NOTHING = {};
    /** The stamp of a value that has to be fetched again. */
    private static final long FORGOTTEN = -1;
    /** Another request may change a collection while it is being serialized. */
    private static final int TRIES = 50;

    private final Session session;
    private final Log log;
    /** By field, which is the kind followed by the name. */
    private final Map<String, Slot> slots = new HashMap<>();
    /** The version of the session up to which the slots have all changes. */
    private long version;

    private long lastTicket;

    private static final class Slot {
        /** Null if removed or unreadable, or not yet read. */
        Object object;
        /** As stored or, once read, what the unchanged object serializes to. */
        byte[] bytes;
        /** The version of the session that last wrote the field. */
        long stamp;

        boolean isUnread;
        boolean isLent;
        /** The ticket of the last put that has not been stored, or 0. */
        long edit;
        /** Drafts from before this ticket are out of date. */
        long settled;
    }

    /** A value as it was when a save began. */
    static final class Draft {
        final String field;
        byte[] bytes = NOTHING;
        /** Why there are no bytes, or null. */
        String failure;

        private final Slot slot;
        private final Object object;
        private final long edit;
        private final long ticket;

        private Draft(String field, Slot slot, long ticket) {
            this.field = field;
            this.slot = slot;
            this.ticket = ticket;
            object = slot.object;
            edit = slot.edit;
        }

        String name() {
            return field.substring(1);
        }

        /** A change in place must not bring back an attribute that another instance has removed. */
        String action() {
            return object == null ? "remove" : edit == 0 ? "update" : "set";
        }
    }

    SharedValues(Session session, Log log) {
        this.log = log;
        this.session = session;
    }

    synchronized long version() {
        return version;
    }

    /** Takes in the store's fields. False if some are missing: then the next answer will have them all. */
    synchronized boolean update(Store.Reply reply) {
        long latest = reply.number();
        if (latest == version && !reply.hasMore()) return true;
        Set<String> absent = new HashSet<>(slots.keySet());
        boolean isWhole = true;
        while (reply.hasMore()) {
            String field = reply.text();
            long stamp = reply.number();
            byte[] bytes = reply.bytes();
            absent.remove(field);
            Slot slot = slots.get(field);
            if (slot != null && (slot.stamp == stamp || slot.edit != 0)) continue;
            isWhole &= bytes.length > 0 || version == 0;
            if (slot != null) slot.settled = ++lastTicket;
            slots.put(field, slot = new Slot());
            slot.bytes = bytes;
            slot.stamp = bytes.length > 0 ? stamp : FORGOTTEN;
            slot.isUnread = bytes.length > 0;
        }
        for (String field : absent) {
            if (slots.get(field).edit == 0) slots.remove(field).settled = ++lastTicket;
        }
        version = isWhole ? latest : 0;
        return isWhole;
    }

    Object lend(String field) {
        Slot slot = read(field);
        if (slot == null) return null;
        synchronized (this) {
            slot.isLent = isMutable(slot.object);
            return slot.object;
        }
    }

    private Slot read(String field) {
        Slot slot;
        synchronized (this) {
            slot = slots.get(field);
        }
        if (slot == null) return null;
        synchronized (slot) {
            if (!slot.isUnread) return slot;
            slot.isUnread = false;
            try {
                Object object = Serialization.read(slot.bytes, session);
                // The same state can serialize to other bytes after a round trip, which must not pass for a change.
                byte[] bytes = isMutable(object) ? Serialization.write(object) : null;
                synchronized (this) {
                    slot.object = object;
                    slot.bytes = bytes;
                }
                session.didActivate(object);
            } catch (IOException failure) {
                log.warn("the session attribute " + field.substring(1) + " cannot be read: " + failure.getMessage());
            }
        }
        return slot;
    }

    private static boolean isMutable(Object value) {
        return !(value == null
                || value instanceof String
                || value instanceof Integer
                || value instanceof Long
                || value instanceof Boolean
                || value instanceof Enum
                || value instanceof User);
    }

    /** Returns the old value. A null {@code value} removes. */
    Object put(String field, Object value) {
        while (true) {
            Slot slot = read(field);
            synchronized (this) {
                if (slot != slots.get(field)) continue;
                if (slot == null) slots.put(field, slot = new Slot());
                Object old = slot.object;
                slot.object = value;
                slot.isLent = isMutable(value);
                // Frameworks put back every object that a request has read. That is at most a change in place.
                if (old != value || !slot.isLent || slot.stamp == FORGOTTEN) slot.edit = ++lastTicket;
                return old;
            }
        }
    }

    /** Those of one kind that have a value which can be read. */
    List<String> names(char kind) {
        List<String> fields;
        synchronized (this) {
            fields = new ArrayList<>(slots.keySet());
        }
        List<String> names = new ArrayList<>();
        for (String field : fields) {
            Slot slot = field.charAt(0) == kind ? read(field) : null;
            if (slot != null && slot.object != null) names.add(field.substring(1));
        }
        return names;
    }

    synchronized boolean isEdited() {
        for (Slot slot : slots.values()) {
            if (slot.edit != 0) return true;
        }
        return false;
    }

    /** Nobody uses the session any more. */
    synchronized void recall() {
        for (Slot slot : slots.values()) slot.isLent = false;
    }

    /** Serializes every value that may have changed. */
    List<Draft> draft() {
        List<Draft> drafts = new ArrayList<>();
        synchronized (this) {
            for (Map.Entry<String, Slot> entry : slots.entrySet()) {
                Slot slot = entry.getValue();
                if (slot.edit != 0 || slot.isLent && slot.stamp != FORGOTTEN) {
                    drafts.add(new Draft(entry.getKey(), slot, ++lastTicket));
                }
            }
        }
        for (Draft draft : drafts) {
            if (draft.object != null) serialize(draft);
        }
        return drafts;
    }

    private void serialize(Draft draft) {
        session.willPassivate(draft.object);
        for (int attempt = 1; draft.bytes == NOTHING && draft.failure == null; attempt++) {
            try {
                draft.bytes = Serialization.write(draft.object);
            } catch (IOException failure) {
                if (failure.getCause() instanceof RuntimeException && attempt < TRIES) Thread.yield();
                else draft.failure = failure.getMessage();
            }
        }
        session.didActivate(draft.object);
    }

    /** Whether the draft has to be sent. From now on, earlier drafts of the value are out of date. */
    synchronized boolean isChange(Draft draft) {
        Slot slot = draft.slot;
        if (draft.ticket < slot.settled) return false;
        slot.settled = draft.ticket;
        return draft.edit != 0 && slot.edit != 0 || !Arrays.equals(draft.bytes, slot.bytes) && slot.bytes != null;
    }

    /** The store has taken the changes, which moved the session from one version to the other. */
    synchronized void stored(List<Draft> changes, long before, long after) {
        if (before == version) version = after;
        for (Draft change : changes) {
            Slot slot = change.slot;
            slot.bytes = isMutable(change.object) ? change.bytes : null;
            slot.stamp = after;
            if (slot.edit != change.edit) continue;
            slot.edit = 0;
            if (slot.object == null) slots.remove(change.field, slot);
        }
    }

    /** Gives up a value that cannot be serialized. False if the draft was out of date anyway. */
    synchronized boolean forget(Draft draft) {
        if (draft.ticket < draft.slot.settled) return false;
        forget(draft.slot);
        return true;
    }

    /** After a failed save, what the store holds is unknown. */
    synchronized void forgetAll() {
        for (Slot slot : slots.values()) forget(slot);
    }

    private void forget(Slot slot) {
        slot.stamp = FORGOTTEN;
        slot.settled = ++lastTicket;
        slot.edit = version = 0;
    }
}
