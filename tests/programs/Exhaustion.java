// options: -Xmx24m
// modes: default interpreted eager

import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.List;

/** Running out of stack or heap is an error that a program can catch, again and again. */
public class Exhaustion {
    static final Object LOCK = new Object();

    static long descend(long depth) {
        synchronized (LOCK) {
            return descend(depth + 1) + 1;
        }
    }

    static void fill() {
        List<long[]> all = new ArrayList<>();
        while (true) {
            all.add(new long[500]);
        }
    }

    public static void main(String[] arguments) {
        for (int round = 0; round < 3; round++) {
            try {
                descend(0);
            } catch (StackOverflowError e) {
                System.out.println("stack " + e.getStackTrace()[1].getMethodName() + ", held " + Thread.holdsLock(LOCK));
            }
            SoftReference<byte[]> cache = new SoftReference<>(new byte[1 << 20]);
            try {
                fill();
            } catch (OutOfMemoryError e) {
                System.out.println(e.getMessage() + ", cache " + cache.get());
            }
        }
        try {
            System.out.println(new byte[Integer.MAX_VALUE].length);
        } catch (OutOfMemoryError e) {
            System.out.println(e.getMessage());
        }
    }
}
