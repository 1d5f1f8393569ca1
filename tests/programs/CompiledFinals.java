// javac: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// options: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED

import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.IntPredicate;
import jdk.internal.misc.Unsafe;

/** Compiled code sees the final fields that libraries change by reflection or with Unsafe. */
public class CompiledFinals {
    static final int ROUNDS = 20_000;
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static final long BYTES = UNSAFE.objectFieldOffset(String.class, "value");
    static final long CODER = UNSAFE.objectFieldOffset(String.class, "coder");
    static final long NUMBER = UNSAFE.objectFieldOffset(Long.class, "value");
    static final long PART = UNSAFE.objectFieldOffset(Pair.class, "first");
    static final long MODES = UNSAFE.objectFieldOffset(MethodHandles.Lookup.class, "allowedModes");
    static final long ELEMENTS = UNSAFE.objectFieldOffset(AtomicIntegerArray.class, "array");
    static final MethodHandles.Lookup LOOKUP = MethodHandles.lookup();
    static final AtomicIntegerArray COUNTERS = new AtomicIntegerArray(1);

    enum Colour { RED }

    record Pair(int first, int second) {}

    public static void main(String[] arguments) throws Exception {
        Field bytes = opened(String.class, "value");
        Field ordinal = opened(Enum.class, "ordinal");
        check("a string's bytes and coder", round -> {
            String text = new String();
            UNSAFE.putReference(text, BYTES, new byte[6]);
            UNSAFE.putByte(text, CODER, (byte) 1);
            return text.length() == 3;
        });
        check("a string, in a call", round -> {
            String text = new String();
            set(bytes, text, new byte[round & 7]);
            return text.length() == (round & 7);
        });
        check("a string, in a loop", round -> {
            String text = new String();
            int sum = 0;
            for (int length = 1; length <= 4; length++) {
                sum += text.length();
                UNSAFE.putReference(text, BYTES, new byte[length]);
            }
            return sum == 6;
        });
        check("a box", round -> {
            Long box = Long.valueOf(1000);
            UNSAFE.putLong(box, NUMBER, round);
            return box == round;
        });
        check("a record", round -> {
            Pair pair = new Pair(0, 0);
            UNSAFE.putInt(pair, PART, round);
            return pair.first() == round;
        });
        check("an enum constant", round -> {
            set(ordinal, Colour.RED, round);
            return Colour.RED.ordinal() == round;
        });
        check("a lookup", round -> {
            UNSAFE.putInt(LOOKUP, MODES, round & 3);
            return LOOKUP.lookupModes() == (round & 3);
        });
        check("an atomic array", round -> {
            UNSAFE.putReference(COUNTERS, ELEMENTS, new int[round & 7]);
            return COUNTERS.length() == (round & 7);
        });
    }

    static void check(String what, IntPredicate holds) {
        int round = 0;
        while (round < ROUNDS && holds.test(round)) round++;
        System.out.println(what + (round == ROUNDS ? ": seen" : ": stale in round " + round));
    }

    static Field opened(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    static void set(Field field, Object object, Object value) {
        try {
            field.set(object, value);
        } catch (IllegalAccessException e) {
            throw new AssertionError(e);
        }
    }
}
