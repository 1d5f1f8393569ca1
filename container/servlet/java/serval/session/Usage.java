package serval.session;

/** The requests that are using one session in one generation. Its owner synchronizes. */
final class Usage {
    /** How long a newer generation waits for them, before it has this one serve the session's requests. */
    private static final long PATIENCE_MILLIS = 1_000;

    private int requests;
    /** When a newer generation began to wait, or 0. */
    private long wantedSince;

    Usage add() {
        requests++;
        return this;
    }

    void remove(long began) {
        requests--;
        // With a slow request gone, waiting is worth another try. Otherwise quick ones could keep the session here.
        if (wantedSince != 0 && System.currentTimeMillis() - began >= PATIENCE_MILLIS) wantedSince = 0;
    }

    boolean isIdle() {
        return requests == 0;
    }

    /** The answer to a newer generation that wants the session while it is in use. */
    int refuse() {
        long now = System.currentTimeMillis();
        if (wantedSince == 0) wantedSince = now;
        return now - wantedSince >= PATIENCE_MILLIS ? Handover.OVERDUE : Handover.YES;
    }
}
