package serval.session;

import java.util.concurrent.ConcurrentHashMap;

/**
 * The shared sessions that a generation's requests may use, by key.
 *
 * <p>Each generation has its own copy of a session's objects, and two copies would overwrite each other's changes. So
 * only one generation at a time has reservations for a key: the current one makes the first, and any adds to its own.
 */
final class Reservations {
    private final long generation;
    private final ConcurrentHashMap<String, Usage> byKey = new ConcurrentHashMap<>();

    Reservations(long generation) {
        this.generation = generation;
    }

    boolean has(String key) {
        return byKey.containsKey(key);
    }

    /** Returns whether other requests had one already. */
    boolean reserve(String key) {
        while (byKey.computeIfPresent(key, (same, usage) -> usage.add()) == null) {
            Handover.await(generation, key);
            if (byKey.compute(key, (same, usage) -> addIfAllowed(usage)) != null) return false;
        }
        return true;
    }

    /** Runs under the map's lock, so a generation that takes over either sees the reservation or prevents it. */
    private Usage addIfAllowed(Usage usage) {
        if (usage != null) return usage.add();
        return Handover.isCurrent(generation) ? new Usage().add() : null;
    }

    /** For a session that this generation has just made. */
    void reserveNew(String key) {
        byKey.compute(key, (same, usage) -> (usage != null ? usage : new Usage()).add());
    }

    void cancel(String key, long began) {
        byKey.computeIfPresent(key, (same, usage) -> {
            usage.remove(began);
            return usage.isIdle() ? null : usage;
        });
    }

    /** The answer to a newer generation that wants the session. */
    int release(String key) {
        int[] answer = {Handover.NO};
        byKey.compute(key, (same, usage) -> {
            if (usage != null) answer[0] = usage.refuse();
            return usage;
        });
        return answer[0];
    }
}
