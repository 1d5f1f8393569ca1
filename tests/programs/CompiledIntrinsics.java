import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.IntFunction;

/** Library methods that the compiler replaces behave as the methods do, also for the cases that throw. */
public class CompiledIntrinsics {
    static final VarHandle ELEMENTS = MethodHandles.arrayElementVarHandle(long[].class);
    static final Class<?>[] CLASSES = {String.class, int.class, List.class, Object[].class, CharSequence[].class, void.class, Object.class, null};
    static final Object[] OBJECTS = {"text", List.of(), new String[] {"a", "b"}, new int[] {1, 2}, new Object[] {"c", 4}, null};

    record Point(int x, String name) {
        static MethodHandles.Lookup lookup() { return MethodHandles.lookup(); }
    }

    static class Copyable implements Cloneable {
        static Object escaped;
        long number;
        Object text;

        Copyable(long number, Object text) {
            this.number = number;
            this.text = text;
            escaped = this;
        }

        String copy(Object replacement) {
            try {
                Copyable copy = (Copyable) clone();
                text = replacement;
                return copy.number + " " + copy.text + (copy == this);
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }

        String nested(int depth) {
            String inner;
            synchronized (this) {
                inner = depth == 0 ? "" : nested(depth - 1);
            }
            return inner + Thread.holdsLock(this);
        }
    }

    public static void main(String[] args) {
        run("copy", i -> {
            int[] values = {1, 2, 3, 4, 5};
            System.arraycopy(values, i % 7 - 1, values, i / 7 % 7 - 1, i / 49 % 7 - 1);
            return Arrays.toString(values);
        });
        run("copy at the limit", i -> {
            System.arraycopy(new byte[4], i % 2 == 0 ? Integer.MAX_VALUE : 1, new byte[4], 1, i % 3 == 0 ? Integer.MAX_VALUE : 1);
            return 1;
        });
        run("copy objects", i -> {
            Object[] target = i % 5 < 2 ? new String[2] : new Object[2];
            System.arraycopy(OBJECTS[i % 6], 0, target, 0, 2);
            return Arrays.toString(target);
        });
        run("clone", i -> OBJECTS[i % 6] instanceof Object[] array ? array.clone().getClass() + "" + array.clone()[1] : null);
        run("clone objects", i -> new Copyable(i, "text").copy(i % 5 == 0 ? new Object() : null));
        run("records", i -> new Point(i % 3, "a").equals(i < 2500 ? new Point(i % 2, "a") : i % 2 == 0 ? new Point(i % 3, "b") : "c"));
        run("caller", i -> MethodHandles.lookup().lookupClass().getName() + Point.lookup().lookupClass().getName());
        run("locked again", i -> new Copyable(i, "text").nested(i % 4));
        run("instances", i -> CLASSES[i % 8].isInstance(OBJECTS[i / 8 % 6]) + " " + CLASSES[i % 8].isAssignableFrom(CLASSES[i / 8 % 8]));
        run("queries", i -> "" + CLASSES[i % 8].isArray() + CLASSES[i % 8].isPrimitive() + CLASSES[i % 8].isInterface());
        run("cast", i -> CharSequence.class.cast(OBJECTS[i % 6]));
        run("new array", i -> Array.newInstance(CLASSES[i % 8], i % 3 - 1).getClass().getName());
        run("identity", i -> System.identityHashCode(OBJECTS[i % 6]) == Objects.hashCode(OBJECTS[i % 6]));
        run("index", i -> Objects.checkIndex(i % 5 - 1, i % 7 - 2));
        run("atomics", i -> {
            var counter = new AtomicLong(i);
            var cells = new AtomicReferenceArray<String>(2);
            long[] longs = {i, 2};
            return "" + counter.getAndAdd(1L << 40) + counter.compareAndSet(i, 0) + counter.getAndSet(3) + cells.compareAndSet(i % 3, null, "x")
                + cells.getAndSet(0, "y") + (long) ELEMENTS.compareAndExchange(longs, 0, (long) i / 2 * 2, 9L) + longs[0];
        });
        run("buffers", i -> ByteBuffer.allocate(12).putLong(i % 6, i * 0x0102030405L).putChar(1, '\u20ac').getInt(i % 10));
        run("wide text", i -> new StringBuilder("\u20acuro").append((char) i).reverse().toString().charAt(i % 6));
    }

    static void run(String name, IntFunction<Object> function) {
        int sum = 0;
        for (int i = 0; i < 3000; i++) {
            String outcome;
            try {
                outcome = String.valueOf(function.apply(i));
            } catch (RuntimeException e) {
                outcome = e.getClass().getName();
            }
            sum = sum * 31 + outcome.hashCode();
        }
        System.out.println(name + " " + sum);
    }
}
