package shared;

import java.util.concurrent.atomic.AtomicLong;

/** Lives in lib/, so every app sees the same class, and the count outlasts a redeploy. */
public final class Visits {
    private static final AtomicLong COUNT = new AtomicLong();

    private Visits() {}

    public static long count() {
        return COUNT.incrementAndGet();
    }
}
