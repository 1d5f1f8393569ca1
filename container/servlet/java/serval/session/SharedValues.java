package serval.session;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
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
 *
 * <p>Values that share objects are stored all at once, with their {@link Serialization#GROUP}. The group stands for those
 * of them that still have its stamp.
 */
final class SharedValues {
    private static final byte[] NOTHING = {};
    /** The stamp of a value that has to be fetched again. */
    private static final long FORGOTTEN = -1;

    private final Session session;
    private final Log log;
    /** By field, which is the kind followed by the name. */
    private final Map<String, Slot> slots = new HashMap<>();
    /** The version of the session up to which the slots have all changes. */
    private long version;

    private long lastTicket;
    /** Null if no values share objects. */
    private Group group;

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

    private static final class Group {
        final long stamp;
        private byte[] bytes;
        private Map<String, Object> members;

        Group(long stamp, byte[] bytes, Map<String, Object> members) {
            this.stamp = stamp;
            this.bytes = bytes;
            this.members = members;
        }

        synchronized Map<String, Object> members(Session session) {
            if (members == null) members = Serialization.readGroup(new ByteArrayInputStream(bytes), session);
            bytes = null;
            return members;
        }
    }

    /** What a save may have to send. */
    static final class Drafts {
        final List<Draft> values = new ArrayList<>();
        /** To be sent with any changes, or null. */
        Draft group;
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
        /** It is sent even if it has not changed, to get the stamp of its group. */
        private boolean isForced;
        /** Those of a group's draft. */
        private Map<String, Object> members;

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
            if (members != null) return members.isEmpty() ? "remove" : "set";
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
        Group known = group;
        group = null;
        while (reply.hasMore()) {
            String field = reply.text();
            long stamp = reply.number();
            byte[] bytes = reply.bytes();
            if (field.equals(Serialization.GROUP)) {
                if (known != null && known.stamp == stamp) group = known;
                else if (bytes.length > 0) group = new Group(stamp, bytes, null);
                else isWhole &= version == 0;
                continue;
            }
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
            slot.isLent = Sharing.isMutable(slot.object);
            return slot.object;
        }
    }

    private Slot read(String field) {
        Slot slot;
        Group stored;
        synchronized (this) {
            slot = slots.get(field);
            stored = slot != null && group != null && group.stamp == slot.stamp ? group : null;
        }
        if (slot == null) return null;
        synchronized (slot) {
            if (!slot.isUnread) return slot;
            slot.isUnread = false;
            try {
                Object object = stored == null ? null : stored.members(session).get(field);
                if (object == null) object = Serialization.read(slot.bytes, session);
                // The same state can serialize to other bytes after a round trip, which must not pass for a change.
                byte[] bytes = Sharing.isMutable(object) ? Serialization.write(object) : null;
                synchronized (this) {
                    slot.object = object;
                    slot.bytes = bytes;
                }
                session.didActivate(object);
            } catch (IOException failure) {
                log.warn("the session attribute " + field.substring(1) + " cannot be read: " + failure.getMessage());
            } catch (OutOfMemoryError full) {
                // It must not pass for absent, or the app would replace it.
                slot.isUnread = slot.object == null;
                throw full;
            }
        }
        return slot;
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
                slot.isLent = Sharing.isMutable(value);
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
    Drafts draft() {
        Set<String> members = lendGroup();
        Drafts drafts = new Drafts();
        int mutable = 0;
        synchronized (this) {
            for (Map.Entry<String, Slot> entry : slots.entrySet()) {
                Slot slot = entry.getValue();
                if (slot.edit != 0 || slot.isLent && slot.stamp != FORGOTTEN) {
                    drafts.values.add(new Draft(entry.getKey(), slot, ++lastTicket));
                    if (slot.isLent) mutable++;
                }
            }
        }
        Sharing sharing = mutable > 1 ? new Sharing() : null;
        for (Draft draft : drafts.values) session.willPassivate(draft.object);
        for (Draft draft : drafts.values) {
            if (draft.object != null) serialize(draft, sharing);
        }
        if (sharing != null || !members.isEmpty()) drafts.group = draftGroup(drafts.values, sharing, members);
        for (Draft draft : drafts.values) session.didActivate(draft.object);
        return drafts;
    }

    /** Through any value that is lent, the app may have changed those of the group. Returns their fields. */
    private Set<String> lendGroup() {
        Group stored;
        synchronized (this) {
            boolean isAnyLent = false;
            for (Slot slot : slots.values()) isAnyLent |= slot.isLent;
            stored = isAnyLent ? group : null;
        }
        Set<String> members = stored == null ? Set.of() : stored.members(session).keySet();
        for (String field : members) lend(field);
        return members;
    }

    /** Null if the store's group can stay as it is. */
    private Draft draftGroup(List<Draft> drafts, Sharing sharing, Set<String> storedMembers) {
        Map<String, Object> members = new LinkedHashMap<>();
        boolean isAnyChanged = false;
        boolean isMemberChanged = false;
        for (Draft draft : drafts) {
            if (draft.failure != null) continue;
            boolean isMember = sharing != null && sharing.shares(draft.field);
            if (isMember) members.put(draft.field, draft.object);
            isAnyChanged |= differs(draft);
            isMemberChanged |= isMember && differs(draft);
        }
        if (!isAnyChanged || !isMemberChanged && members.keySet().equals(storedMembers)) return null;
        Draft whole = new Draft(Serialization.GROUP, new Slot(), 0);
        whole.members = members;
        if (!members.isEmpty()) serialize(whole, null);
        if (whole.failure != null) {
            log.warn("session attributes no longer share their objects: " + whole.failure);
            return null;
        }
        for (Draft draft : drafts) draft.isForced = members.containsKey(draft.field);
        return whole;
    }

    private static void serialize(Draft draft, Sharing sharing) {
        for (int attempt = 1; draft.bytes == NOTHING && draft.failure == null; attempt++) {
            try {
                ByteArrayOutputStream bytes = new ByteArrayOutputStream(256);
                if (draft.members != null) Serialization.writeGroup(draft.members, bytes);
                else Serialization.write(draft.field, draft.object, sharing, bytes);
                draft.bytes = bytes.toByteArray();
            } catch (IOException failure) {
                if (!Serialization.mayPass(failure, attempt)) draft.failure = failure.getMessage();
            }
        }
    }

    /** Whether the draft has to be sent. From now on, earlier drafts of the value are out of date. */
    synchronized boolean isChange(Draft draft) {
        Slot slot = draft.slot;
        if (draft.ticket < slot.settled) return false;
        slot.settled = draft.ticket;
        return draft.isForced || differs(draft);
    }

    private synchronized boolean differs(Draft draft) {
        Slot slot = draft.slot;
        return draft.edit != 0 && slot.edit != 0 || !Arrays.equals(draft.bytes, slot.bytes) && slot.bytes != null;
    }

    /** The store has taken the changes, which moved the session from one version to the other. */
    synchronized void stored(List<Draft> changes, long before, long after) {
        if (before == version) version = after;
        for (Draft change : changes) {
            if (change.members != null) {
                group = change.members.isEmpty() ? null : new Group(after, null, change.members);
                continue;
            }
            Slot slot = change.slot;
            slot.bytes = Sharing.isMutable(change.object) ? change.bytes : null;
            slot.stamp = after;
            if (slot.edit != change.edit) continue;
            slot.edit = 0;
            if (slot.object == null) slots.remove(change.field, slot);
        }
    }

    /** Gives up a value that cannot be serialized. False if the draft was out of date anyway. */
    synchronized boolean forget(Draft draft) {
        if (draft.ticket < draft.slot.settled) return false;
        // The value's objects may be those of others too.
        if (group != null) forgetAll();
        else forget(draft.slot);
        return true;
    }

    /** After a failed save, what the store holds is unknown. */
    synchronized void forgetAll() {
        for (Slot slot : slots.values()) forget(slot);
        group = null;
    }

    private void forget(Slot slot) {
        slot.stamp = FORGOTTEN;
        slot.settled = ++lastTicket;
        slot.edit = version = 0;
    }
}
