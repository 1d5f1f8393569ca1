package serval.bridge;

import java.io.IOException;

/**
 * The server's functions. Exchanges and generations are known by number, so a stale one gives an error and nothing
 * worse.
 *
 * <p>Headers cross as text: each name and each value is followed by a line feed.
 */
public final class Native {
    /** The response is complete with this piece. */
    public static final int LAST = 1;
    /** Queue the piece even if the client is behind. */
    public static final int NO_WAIT = 2;
    /** After this head the exchange reads and writes the raw connection. */
    public static final int SWITCH = 4;
    /** The response is a stream of server-sent events, which its client opens again if it ends. */
    public static final int EVENT_STREAM = 8;

    private Native() {}

    /** Commits a response. A negative {@code length} is an unknown one. */
    public static native void begin(
            long exchange, int status, String type, String headers, long length, byte[] body, int count, int flags)
            throws IOException;

    public static native void write(long exchange, byte[] data, int offset, int count, int flags) throws IOException;

    public static native void finishWithTrailers(long exchange, String trailers);

    /** Sends a whole response whose body is {@code length} bytes of a file. */
    public static native void sendFile(
            long exchange, int status, String type, String headers, long length, String file, long start)
            throws IOException;

    /** Names the signed-in user in the access log. */
    public static native void noteUser(long exchange, String name);

    /** Breaks the response off. */
    public static native void abort(long exchange);

    /** Waits for request data. Returns -1 at its end. */
    public static native int read(long exchange, byte[] buffer, int offset, int most) throws IOException;

    /** The bytes that can be read at once, 0 at the end, or -1: then {@code whenReady}, if given, runs later. */
    public static native int pollRead(long exchange, Runnable whenReady) throws IOException;

    /** Whether a write would not wait. If it would, {@code whenReady} runs later. */
    public static native boolean pollWrite(long exchange, Runnable whenReady) throws IOException;

    public static native void onDisconnect(long exchange, Runnable task);

    public static native String requestTrailers(long exchange);

    /** A tree with the protocol, the cipher suite and the client's certificates, or null without TLS. */
    public static native byte[] tlsSession(long exchange);

    /** Ends an exchange that outlived the call that brought it. */
    public static native void end(long exchange);

    /** Runs a task on a thread of the generation, unless that has stopped. */
    public static native void execute(long generation, Runnable task);

    /** Returns a number for {@link #cancel}. */
    public static native long schedule(long generation, Runnable task, long delayMillis);

    public static native void cancel(long timer);

    /** Has another generation of the app serve a request that has not begun. */
    public static native void forward(long exchange, long generation, String path, byte[] head);

    /**
     * Runs an operation of the session store. The arguments and the result are fields, each after its length in four
     * bytes.
     */
    public static native byte[] askSessionStore(String app, String operation, String key, byte[] arguments)
            throws IOException;

    /** Lets the server answer {@code path} with the file by itself, for a while. */
    public static native void cacheFile(long generation, String path, String file, String type);

    /** A tree with the status, headers and body pieces that answer a conditional or range request for a file. */
    public static native byte[] selectFile(String file, String type, String method, String headers) throws IOException;

    public static native String mediaType(String extension);

    /** The decoded and normalized path, or null if it is malformed or ambiguous. */
    public static native String canonicalize(String path);

    /** The text with the Jakarta names in place of those of Java EE, or null if it has none. */
    public static native byte[] toJakarta(byte[] text, int length);

    public static native String formatDate(long millis);

    /** Returns -1 for text that is no HTTP date. */
    public static native long parseDate(String text);

    public static native byte[] errorPage(int status, String message, String detail);

    /** 128 unpredictable bits, in hexadecimal. */
    public static native String randomId();

    /** The user's account as a tree, or null if the users file has no such user or the password is wrong. */
    public static native byte[] logIn(String name, String password);

    /** As {@link #logIn}, for a user who is known by a verified certificate or an earlier login. */
    public static native byte[] account(String name);

    /** Differs after any change to the users file. */
    public static native long usersVersion();

    static native void log(int level, String app, String message);
}
