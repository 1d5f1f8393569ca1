import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Random;
import java.util.function.IntConsumer;

/** Times small loops over arrays. Prints for each its name, and the nanoseconds of a call on 8 to 40 elements and on 2,000. */
public final class Loops {
    static final int LONG = 2000;
    static byte[] bytes = new byte[LONG], moreBytes = new byte[LONG];
    static char[] chars = new char[LONG];
    static short[] shorts = new short[LONG];
    static int[] ints = new int[LONG], moreInts = new int[LONG];
    static long[] longs = new long[LONG], moreLongs = new long[LONG];
    static float[] floats = new float[LONG], moreFloats = new float[LONG];
    static double[] doubles = new double[LONG], moreDoubles = new double[LONG];
    static int zero;
    static long result;

    static void xor(byte[] a, byte[] b, int n) { for (int i = 0; i < n; i++) a[i] ^= b[i]; }
    static void mask(byte[] a, int at, byte[] b, int from, int n) { for (int i = 0; i < n; i++) a[at + i] = (byte) (b[from + i] >> 4 & 15); }
    static void fill(short[] a, short x, int n) { for (int i = 0; i < n; i++) a[i] = x; }
    static void copy(int[] a, int at, int[] b, int n) { for (int i = 0; i < n; i++) a[at++] = b[i]; }
    static void widen(char[] a, byte[] b, int n) { for (int i = 0; i < n; i++) a[i] = (char) (b[i] & 0xff); }
    static void narrow(byte[] a, char[] b, int n) { for (int i = 0; i < n; i++) a[i] = (byte) b[i]; }
    static void mix(int[] a, int[] b, int n) { for (int i = 0; i < n; i++) a[i] = a[i] * 5 + (b[i] >>> 3); }
    static void or(long[] a, long[] b, int n) { for (int i = 0; i < n; i++) a[i] |= b[i]; }
    static void scale(float[] a, float[] b, float x, int n) { for (int i = 0; i < n; i++) a[i] = b[i] * x + 1; }
    static void row(double[] a, double[] b, double x, int n) { for (int i = 0; i < n; i++) a[i] += x * b[i]; }
    static int sum(int[] a, int n) { int s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }
    static long total(int[] a, int n) { long s = 0; for (int i = 0; i < n; i++) s += a[i]; return s; }
    static int max(int[] a, int n) { int s = 0; for (int i = 0; i < n; i++) s = Math.max(s, a[i]); return s; }
    static int hash(byte[] a, int n) { int h = 0; for (int i = 0; i < n; i++) h = 31 * h + (a[i] & 0xff); return h; }
    static double dot(double[] a, double[] b, int n) { double s = 0; for (int i = 0; i < n; i++) s += a[i] * b[i]; return s; }

    public static void main(String[] arguments) {
        Map<String, IntConsumer> loops = new LinkedHashMap<>();
        loops.put("xor", n -> xor(bytes, moreBytes, n));
        loops.put("mask", n -> mask(bytes, zero, moreBytes, zero, n));
        loops.put("fill", n -> fill(shorts, (short) n, n));
        loops.put("copy", n -> copy(ints, zero, moreInts, n));
        loops.put("widen", n -> widen(chars, moreBytes, n));
        loops.put("narrow", n -> narrow(bytes, chars, n));
        loops.put("mix", n -> mix(ints, moreInts, n));
        loops.put("or", n -> or(longs, moreLongs, n));
        loops.put("scale", n -> scale(floats, moreFloats, n, n));
        loops.put("row", n -> row(doubles, moreDoubles, n, n));
        loops.put("sum", n -> result += sum(moreInts, n));
        loops.put("total", n -> result += total(moreInts, n));
        loops.put("max", n -> result += max(moreInts, n));
        loops.put("hash", n -> result += hash(moreBytes, n));
        loops.put("dot", n -> result += (long) dot(moreDoubles, moreDoubles, n));
        Random random = new Random(1);
        random.nextBytes(moreBytes);
        Arrays.setAll(moreInts, i -> random.nextInt());
        Arrays.setAll(moreDoubles, i -> random.nextDouble());
        // Too many short lengths for the processor to learn their order.
        int[] few = random.ints(100_000, 8, 41).toArray(), many = random.ints(256, LONG, LONG + 1).toArray();
        loops.values().forEach(loop -> best(loop, few));
        loops.forEach((name, loop) -> System.out.println(name + " " + best(loop, few) + " " + best(loop, many)));
    }

    /** The least time of a call in the rounds of 60 ms. */
    static double best(IntConsumer loop, int[] lengths) {
        long least = Long.MAX_VALUE;
        for (long end = System.nanoTime() + 60_000_000, began; (began = System.nanoTime()) < end; ) {
            round(loop, lengths);
            least = Math.min(least, System.nanoTime() - began);
        }
        return (double) least / lengths.length;
    }

    static void round(IntConsumer loop, int[] lengths) {
        for (int length : lengths) loop.accept(length);
    }
}
