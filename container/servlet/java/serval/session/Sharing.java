package serval.session;

import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.lang.reflect.Array;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Set;

/** Finds the values of a session that share an object, while they are serialized one by one. */
final class Sharing {
    /** Sharing one of these makes no difference, nor does sharing what is written in its place. */
    private static final Set<String> CONSTANTS = Set.of(
            "java.lang.Byte",
            "java.lang.Character",
            "java.lang.Double",
            "java.lang.Float",
            "java.lang.Short",
            "java.math.BigDecimal",
            "java.math.BigInteger",
            "java.net.URI",
            "java.time.Ser",
            "java.time.chrono.Ser",
            "java.util.CollSer",
            "java.util.Collections$EmptyList",
            "java.util.Collections$EmptyMap",
            "java.util.Collections$EmptySet",
            "java.util.Currency",
            "java.util.Locale",
            "java.util.UUID");

    /** For each object, the key of the first value that had it. */
    private final Map<Object, String> owners = new IdentityHashMap<>();

    private final Set<String> sharers = new HashSet<>();

    /** False for the commonest values that cannot be changed in place. */
    static boolean isMutable(Object value) {
        return !(value == null
                || value instanceof String
                || value instanceof Integer
                || value instanceof Long
                || value instanceof Boolean
                || value instanceof Enum
                || value instanceof User);
    }

    boolean shares(String key) {
        return sharers.contains(key);
    }

    /** A stream for the value. */
    ObjectOutputStream watch(String key, Object value, OutputStream target) throws IOException {
        if (!value.getClass().getName().startsWith("java.time.")) note(key, value);
        return new AppObjectOutput(target) {
            {
                enableReplaceObject(true);
            }

            @Override
            protected Object replaceObject(Object part) {
                note(key, part);
                return part;
            }
        };
    }

    private void note(String key, Object part) {
        if (!isMutable(part)) return;
        Class<?> type = part.getClass();
        if (type.isArray() ? Array.getLength(part) == 0 : CONSTANTS.contains(type.getName())) return;
        // A stream never shows the object that such a proxy stands for, as for an EnumSet. Any two may be one.
        Object identity = type.getName().endsWith("$SerializationProxy") ? type : part;
        String owner = owners.putIfAbsent(identity, key);
        if (owner == null || owner.equals(key)) return;
        sharers.add(owner);
        sharers.add(key);
    }
}
