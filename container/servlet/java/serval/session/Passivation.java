package serval.session;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Log;
import serval.bridge.Node;

/**
 * Streams a generation's sessions into records outside the heap, and back. It needs little memory beside the objects.
 *
 * <p>A value's key is its kind and its name. Values that share objects are in {@link Serialization#GROUP} too.
 */
final class Passivation {
    private static final int BUFFER_BYTES = 4096;
    /** An attribute that has hung in this many sessions is not tried in the others. */
    private static final int MOST_HANGS = 3;
    /** Apps can make up names without end. */
    private static final int MOST_WARNINGS_REMEMBERED = 1000;

    private final long generation;
    private final Log log;
    /** By key. */
    private final Map<String, Integer> hangs = new ConcurrentHashMap<>();

    private final Set<String> warnings = ConcurrentHashMap.newKeySet();

    Passivation(long generation, Log log) {
        this.generation = generation;
        this.log = log;
    }

    /** Returns the record, which the caller saves or drops. */
    long write(MemorySession session) throws IOException {
        for (Map.Entry<String, Object> value : session.values().entrySet()) {
            if (turnTo(value.getKey(), session)) session.willPassivate(value.getValue());
        }
        session.seal();
        long record = Handover.newRecord(generation);
        try {
            writeValues(session, record);
            return record;
        } catch (IOException | RuntimeException | Error failure) {
            Handover.dropRecord(generation, record);
            throw failure;
        }
    }

    private void writeValues(MemorySession session, long record) throws IOException {
        Map<String, Object> values = session.values();
        int mutable = 0;
        for (Object value : values.values()) {
            if (Sharing.isMutable(value)) mutable++;
        }
        Sharing sharing = mutable > 1 ? new Sharing() : null;
        List<String> written = new ArrayList<>();
        for (Map.Entry<String, Object> value : values.entrySet()) {
            String key = value.getKey();
            if (turnTo(key, session) && writeValue(record, key, value.getValue(), null, sharing)) written.add(key);
        }
        Map<String, Object> group = new LinkedHashMap<>();
        for (String key : written) {
            if (sharing != null && sharing.shares(key)) group.put(key, values.get(key));
        }
        if (group.size() > 1 && turnTo(Serialization.GROUP, session)) {
            writeValue(record, Serialization.GROUP, null, group, null);
        }
    }

    /** Writes either {@code value} or {@code group}. False if that cannot be done. */
    private boolean writeValue(long record, String key, Object value, Map<String, Object> group, Sharing sharing)
            throws IOException {
        for (int attempt = 1; ; attempt++) {
            Handover.beginValue(generation, record, key);
            try {
                OutputStream target = new BufferedOutputStream(new ValueOutput(record), BUFFER_BYTES);
                if (group != null) Serialization.writeGroup(group, target);
                else Serialization.write(key, value, sharing, target);
                return true;
            } catch (IOException failure) {
                Handover.dropValue(generation, record);
                if (Serialization.mayPass(failure, attempt)) continue;
                reportLoss(key, failure.getMessage());
                return false;
            }
        }
    }

    /** False for a value that is passed over, because it hangs. */
    private boolean turnTo(String key, MemorySession session) {
        if (session.turnTo(key) && hangs.getOrDefault(key, 0) < MOST_HANGS) return true;
        reportLoss(key, "serializing it hangs");
        return false;
    }

    synchronized void noteHang(String key) {
        hangs.put(key, hangs.getOrDefault(key, 0) + 1);
    }

    /** Fills in the session, and returns the keys of its values. */
    List<String> readHead(long record, MemorySession session) throws IOException {
        Node head = Node.decode(Handover.describe(generation, record));
        session.created = head.number("created", 0);
        session.lastAccessed = head.number("last_accessed", 0);
        session.idleSince = head.number("idle_since", 0);
        session.maxInactiveSeconds = (int) head.number("max_inactive_seconds", 0);
        session.isNew = head.flag("is_new");
        return Arrays.asList(head.texts("keys"));
    }

    void readValues(long record, List<String> keys, MemorySession session) {
        int groupPlace = keys.indexOf(Serialization.GROUP);
        Map<String, Object> group =
                groupPlace < 0 ? Map.of() : Serialization.readGroup(open(record, groupPlace), session);
        for (int place = 0; place < keys.size(); place++) {
            String key = keys.get(place);
            if (place == groupPlace) continue;
            try {
                Object value = group.get(key);
                if (value == null) {
                    value = Serialization.read(open(record, place), session);
                    if (group.containsKey(key)) warn(describe(key) + " no longer shares its objects with others");
                }
                session.put(key.charAt(0), key.substring(1), value);
            } catch (IOException failure) {
                reportLoss(key, failure.getMessage());
            }
        }
    }

    private InputStream open(long record, int place) {
        return new BufferedInputStream(new ValueInput(record, place), BUFFER_BYTES);
    }

    private void reportLoss(String key, String cause) {
        warn(describe(key) + " cannot be carried over: " + cause);
        Handover.noteLoss(generation);
    }

    private static String describe(String key) {
        if (key.equals(Serialization.GROUP)) return "the sharing of objects between session attributes";
        return "the session attribute " + key.substring(1);
    }

    /** Once, though every session may give cause. */
    private void warn(String message) {
        if (warnings.size() > MOST_WARNINGS_REMEMBERED) warnings.clear();
        if (warnings.add(message)) log.warn(message);
    }

    /** Appends to the record's last value. */
    private final class ValueOutput extends OutputStream {
        private final long record;

        ValueOutput(long record) {
            this.record = record;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] bytes, int offset, int count) throws IOException {
            Handover.append(generation, record, bytes, offset, count);
        }
    }

    private final class ValueInput extends InputStream {
        private final long record;
        private final int place;
        private long position;

        ValueInput(long record, int place) {
            this.record = record;
            this.place = place;
        }

        @Override
        public int read() throws IOException {
            byte[] one = new byte[1];
            return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
        }

        @Override
        public int read(byte[] bytes, int offset, int most) throws IOException {
            int count = Handover.read(generation, record, place, position, bytes, offset, most);
            position += Math.max(0, count);
            return count;
        }
    }
}
