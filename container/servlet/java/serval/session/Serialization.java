package serval.session;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * Turns attributes into bytes and back. Whatever the app's classes throw on the way is an {@link IOException}, but for
 * a lack of memory, which may pass.
 *
 * <p>Each attribute is serialized by itself, so that one that cannot be carried costs only itself. Those that share
 * objects are also serialized together, as the <em>group</em>, which a reader prefers.
 */
final class Serialization {
    /** The key under which the group is kept, beside those of the attributes and notes. */
    static final String GROUP = "g";
    /** Another thread may change a collection while it is being serialized. */
    private static final int TRIES = 50;

    private Serialization() {}

    static byte[] write(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(256);
        write(null, value, null, bytes);
        return bytes.toByteArray();
    }

    /** @param sharing is told of the value's objects under {@code key}, or is null */
    static void write(String key, Object value, Sharing sharing, OutputStream target) throws IOException {
        try {
            ObjectOutputStream out = sharing == null ? new AppObjectOutput(target) : sharing.watch(key, value, target);
            out.writeObject(value);
            out.flush();
        } catch (IOException | RuntimeException | Error failure) {
            throw explain(failure);
        }
    }

    /** The number of members, their keys, and their values. */
    static void writeGroup(Map<String, Object> members, OutputStream target) throws IOException {
        try {
            ObjectOutputStream out = new AppObjectOutput(target);
            out.writeInt(members.size());
            for (String key : members.keySet()) out.writeObject(key);
            for (Object value : members.values()) out.writeObject(value);
            out.flush();
        } catch (IOException | RuntimeException | Error failure) {
            throw explain(failure);
        }
    }

    /** Whether a write that has failed so, at the given attempt, should be tried again. */
    static boolean mayPass(IOException failure, int attempt) {
        if (!(failure.getCause() instanceof RuntimeException) || attempt >= TRIES) return false;
        Thread.yield();
        return true;
    }

    static Object read(byte[] bytes, Session session) throws IOException {
        return read(new ByteArrayInputStream(bytes), session);
    }

    static Object read(InputStream source, Session session) throws IOException {
        try {
            return new AppObjectStream(source, session).readObject();
        } catch (IOException | ClassNotFoundException | RuntimeException | Error failure) {
            throw explain(failure);
        }
    }

    /** By key. A member that cannot be read has null, and is to be read from its own bytes. */
    static Map<String, Object> readGroup(InputStream source, Session session) {
        Map<String, Object> members = new LinkedHashMap<>();
        try {
            AppObjectStream in = new AppObjectStream(source, session);
            for (int left = in.readInt(); left > 0; left--) members.put((String) in.readObject(), null);
            for (Map.Entry<String, Object> member : members.entrySet()) {
                try {
                    member.setValue(in.readObject());
                } catch (ClassNotFoundException skipped) {
                    // After this failure, and no other, the stream is at the next member.
                }
            }
        } catch (IOException | ClassNotFoundException | RuntimeException | Error failure) {
            if (failure instanceof OutOfMemoryError full) throw full;
        }
        return members;
    }

    private static IOException explain(Throwable failure) {
        if (failure instanceof OutOfMemoryError full) throw full;
        return new IOException(failure);
    }
}
