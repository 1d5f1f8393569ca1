import java.util.Arrays;
import java.util.TreeSet;

/** Exceptions from compiled and inlined code have exact traces, reach the right handlers and release their locks. */
public class CompiledExceptions {
    static final int[] PAIR = {1, 2};
    static final Object LOCK = new Object();
    static int depth;

    public static void main(String[] args) {
        for (int mode = 1; mode <= 7; mode++) {
            var seen = new TreeSet<String>();
            for (int i = 0; i < 4000; i++) {
                try {
                    outer(i > 1500 && i % 2 == 0 ? mode : 0);
                } catch (RuntimeException e) {
                    var frames = Arrays.stream(e.getStackTrace()).map(it -> it.getMethodName() + ":" + it.getLineNumber());
                    seen.add(e.getClass().getSimpleName() + frames.toList() + (Thread.holdsLock(LOCK) || Thread.holdsLock(CompiledExceptions.class)));
                }
            }
            System.out.println(seen);
        }
        long sum = 0;
        for (int i = 0; i < 10_000; i++) sum = sum * 31 + handlers(i);
        System.out.println("handlers " + sum);
        for (int round = 0; round < 3; round++) {
            try {
                recurse();
            } catch (StackOverflowError e) {
                System.out.println("overflow " + depth + " " + Thread.holdsLock(LOCK));
            }
        }
    }

    static int outer(int mode) {
        synchronized (LOCK) {
            return middle(mode) * 2;
        }
    }

    static synchronized int middle(int mode) {
        return leaf(mode) + 1;
    }

    static int leaf(int mode) {
        Object array = mode == 1 ? null : mode == 2 ? "text" : PAIR;
        int[] values = (int[]) array;
        int sum = values[mode == 3 ? 2 : 1];
        sum /= mode - 4;
        if (mode == 5) throw new IllegalStateException();
        sum += new int[mode == 6 ? -1 : 0].length;
        return sum + new int[1][mode == 7 ? -1 : 1].length;
    }

    static long handlers(int i) {
        long wide = i;
        double real = 0.5;
        Object object = null;
        int step = 0;
        try {
            try {
                wide += leaf(i % 13 == 0 ? 1 : 0);
                step = 1;
                object = "set";
                real *= wide;
                wide += middle(i % 17 == 0 ? 3 : i % 19 == 0 ? 5 : 0);
                step = 2;
            } catch (NullPointerException | IndexOutOfBoundsException e) {
                step += 10;
                wide /= i % 2;
            } finally {
                real += step;
            }
        } catch (RuntimeException e) {
            step += e instanceof ArithmeticException ? 100 : 200;
        }
        return wide * 31 + (long) real + step + (object == null ? 0 : 7);
    }

    static void recurse() {
        synchronized (LOCK) {
            depth++;
            try {
                recurse();
            } finally {
                depth--;
            }
        }
    }
}
