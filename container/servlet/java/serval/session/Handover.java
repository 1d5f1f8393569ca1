package serval.session;

import java.io.IOException;
import serval.text.Refusal;

/**
 * The server's functions by which sessions pass between the generations of an app. {@code src/sessions} has the rules.
 * The first argument of each is the generation.
 */
final class Handover {
    /** The questions of {@link Sessions#answer}. This one asks to give the session up, unless it is in use. */
    static final int RELEASE = 0;
    /** Asks to give up the oldest session that no client came back to. */
    static final int RELEASE_UNCLAIMED = 1;

    static final int HAS = 2;
    static final int END = 3;

    /** The answers. The session is not here, or not any more. */
    static final int NO = 0;

    static final int YES = 1;
    /** The session is in use by a request that is too slow to wait for. */
    static final int OVERDUE = 2;

    /** What {@link #take} gives in place of a record. */
    static final long ABSENT = 0;

    static final long NOT_CURRENT = -1;

    private Handover() {}

    /**
     * Returns once no other generation holds the session.
     *
     * @throws HeldElsewhere if another generation has to serve the session's requests
     */
    static void await(long generation, String id) {
        long holder = locate(generation, id);
        if (holder > 0) throw new HeldElsewhere(holder);
        if (holder < 0) throw notServing();
    }

    static Refusal notServing() {
        return new Refusal(503, "This version of the app is not serving.");
    }

    /** The generation that has to serve the session, or 0 for this one, or -1 if this one does not serve. */
    private static native long locate(long generation, String id);

    static native void join(long generation);

    /** Whether sessions move to this generation. */
    static native boolean isCurrent(long generation);

    /** Whether the app has no sessions but this generation's. */
    static native boolean isAlone(long generation);

    /** Counts a new session, unless the app has {@code limit} already. */
    static native boolean admit(long generation, int limit);

    static native void noteEnd(long generation);

    /** For sessions that are in a shared store. */
    static native void setCount(long generation, long count);

    /** Makes a stop of the server that is under way end with an error. */
    static native void noteLoss(long generation);

    /** Has the current generation end a session that this one has given up. */
    static native void endMoved(long generation, String id);

    static native boolean belongsToAnotherApp(long generation, String id);

    /** A saved session that no client came back to, or else one that has expired; null if there is none. */
    static native String nextToEnd(long generation, boolean unclaimed);

    /** A record is a session's bytes outside the heap. It lasts until it is saved, put back or dropped. */
    static native long newRecord(long generation) throws IOException;

    static native void beginValue(long generation, long record, String key) throws IOException;

    static native void append(long generation, long record, byte[] bytes, int offset, int count) throws IOException;

    /** Drops the value that was begun last. */
    static native void dropValue(long generation, long record) throws IOException;

    static native void save(
            long generation,
            long record,
            String id,
            long created,
            long lastAccessed,
            long idleSince,
            int maxInactiveSeconds,
            boolean isNew)
            throws IOException;

    /** The record of a saved session, which this generation holds from now on. */
    static native long take(long generation, String id) throws IOException;

    /** A tree with the arguments of {@link #save}, and the keys of the values. */
    static native byte[] describe(long generation, long record) throws IOException;

    /** Returns -1 at the end of the value. */
    static native int read(long generation, long record, int value, long position, byte[] bytes, int offset, int most)
            throws IOException;

    /** Undoes {@link #take}. */
    static native void putBack(long generation, long record) throws IOException;

    static native void dropRecord(long generation, long record);
}
