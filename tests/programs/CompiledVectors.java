import java.util.Arrays;
import java.util.Random;
import java.util.function.IntBinaryOperator;

/** Loops that become vector loops give what they give one element at a time. */
public class CompiledVectors {
    static final int SIZE = 100;
    static final byte[] bytes = new byte[SIZE];
    static final char[] chars = new char[SIZE];
    static final short[] shorts = new short[SIZE];
    static final int[] ints = new int[SIZE];
    static final long[] longs = new long[SIZE];
    static final float[] floats = new float[SIZE];
    static final double[] doubles = new double[SIZE];
    static final boolean[] flags = new boolean[SIZE];
    static final Object[] ALL = {bytes, chars, shorts, ints, longs, floats, doubles, flags}, FIRST = new Object[ALL.length];
    static volatile boolean stops;

    public static void main(String[] arguments) throws InterruptedException {
        Random random = new Random(7);
        double[] edges = {0.0, -0.0, Double.NaN, Double.POSITIVE_INFINITY, 1e-42};
        for (int i = 0; i < SIZE; i++) {
            longs[i] = i % 9 == 0 ? -1L << i : random.nextLong();
            bytes[i] = (byte) (chars[i] = (char) (shorts[i] = (short) (ints[i] = (int) longs[i])));
            floats[i] = (float) (doubles[i] = i > 60 && i % 2 == 0 ? edges[i % 5] : Math.scalb(random.nextDouble() - 0.5, i % 40));
            flags[i] = random.nextBoolean();
        }
        Arrays.setAll(FIRST, i -> java.lang.reflect.Array.newInstance(ALL[i].getClass().getComponentType(), SIZE));
        copy(ALL, FIRST);

        check("overlap of bytes", (at, n) -> {
            for (int i = 0; i < n; i++) bytes[at + i] ^= bytes[20 + i];
            return 0;
        });
        check("overlap of longs", (at, n) -> {
            for (int from = 20; n-- > 0; ) longs[at++] = longs[from++] + 1;
            return at;
        });
        check("overlap of stores", (at, n) -> {
            for (int i = 0; i < n; i++) {
                shorts[i + 20] = (short) ints[i];
                shorts[i + at] = bytes[i];
                chars[i] = (char) shorts[i + 21];
            }
            return 0;
        });
        check("shifts", (at, n) -> {
            for (int i = at; i < n; i++) {
                bytes[i] = (byte) (bytes[i] >>> 3 ^ bytes[i] >>> 27 ^ (bytes[i] & 255) >> 5 ^ bytes[i] << 9 ^ bytes[i] >> 33);
                shorts[i] = (short) (shorts[i] >>> at ^ chars[i] >> 15);
            }
            return 0;
        });
        check("widths", (at, n) -> {
            for (int i = at; i < n; i++) {
                longs[i] += chars[i] * bytes[i] + (longs[i] >> at);
                bytes[i] = (byte) (longs[i] >>> 20);
            }
            return 0;
        });
        check("signs", (at, n) -> {
            for (int i = at; i < n; i++) chars[i] = (char) (Math.abs(bytes[i]) + Math.max(chars[i], shorts[i]));
            return 0;
        });
        check("booleans", (at, n) -> {
            for (int i = 0; i < n; i++) flags[i + at] ^= flags[i];
            return 0;
        });
        check("floating point", (at, n) -> {
            for (int i = 0; i < n; i++) {
                floats[i] = Math.min(floats[i], -floats[i + at]) / ints[i];
                doubles[i] = Math.max(doubles[i] * floats[i] + 0.1, doubles[i + at]);
            }
            return 0;
        });
        check("sum in order", (at, n) -> {
            float sum = 0;
            for (int i = 0; i < n; i++) sum += floats[i];
            return Float.floatToIntBits(sum);
        });
        check("reductions", (at, n) -> {
            int hash = at, least = at;
            long sum = at;
            for (int i = at; i < n; i++) {
                hash = 31 * hash + chars[i];
                least = Math.min(least, shorts[i]);
                sum -= ints[i];
            }
            return hash + least + Long.hashCode(sum);
        });
        check("running sum", (at, n) -> {
            int sum = 0;
            for (int i = at; i < n; i++) ints[i] = sum += ints[i];
            return sum;
        });
        check("overflow of the counter", (at, n) -> {
            int first = Integer.MAX_VALUE - 70, last = at == 39 ? Integer.MAX_VALUE : first + Math.min(n, 69);
            for (int i = first; i <= last; i++) ints[i - first] += at;
            return 0;
        });
        collectBesideLoop();
    }

    /** Runs a loop within its arrays until it is compiled, then also past their ends, and prints a hash of all effects. */
    static void check(String name, IntBinaryOperator loop) {
        long hash = 0;
        int failures = 0;
        for (int round = 0; round < 400; round++) {
            int at = round % 40, n = round * 7 % 61;
            if (round >= 240 && round % 3 == 0) n = round % 2 == 0 ? SIZE + 1 - round % 23 : Integer.MAX_VALUE;
            if (round >= 240 && round % 11 == 0) at = round % 2 == 0 ? -1 : Integer.MAX_VALUE - 5;
            copy(FIRST, ALL);
            try {
                hash += loop.applyAsInt(round < 240 && at == 39 ? 20 : at, n);
            } catch (ArrayIndexOutOfBoundsException outside) {
                hash += outside.getMessage().hashCode();
                failures++;
            }
            hash = hash * 1000003 + Arrays.deepHashCode(ALL);
        }
        System.out.println(name + ": " + hash + ", " + failures + " failures");
    }

    static void copy(Object[] from, Object[] to) {
        for (int i = 0; i < from.length; i++) System.arraycopy(from[i], 0, to[i], 0, SIZE);
    }

    /** The arrays move between the runs of the inner loop, and the collector does not wait for ever. */
    static void collectBesideLoop() throws InterruptedException {
        Thread worker = new Thread(() -> {
            int[] counts = new int[SIZE];
            int rounds = 0;
            for (; !stops; rounds++) {
                for (int i = 0; i < counts.length; i++) counts[i]++;
            }
            int expected = rounds;
            System.out.println("beside collections: " + Arrays.stream(counts).allMatch(count -> count == expected));
        });
        worker.start();
        for (int i = 0; i < 5; i++) {
            Thread.sleep(10);
            System.gc();
        }
        stops = true;
        worker.join();
    }
}
