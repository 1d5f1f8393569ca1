package serval.boot;

import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** {@code System.out} or {@code System.err}: each line goes to the log, in the name of the app that wrote it. */
final class Console extends PrintStream {
    private final boolean isError;

    private Console(PrintStream replaced, boolean isError) {
        super(replaced, false, StandardCharsets.UTF_8);
        this.isError = isError;
    }

    /** Also takes over {@code java.util.logging}, unless the operator has configured that. */
    static void install() {
        System.setOut(new Console(System.out, false));
        System.setErr(new Console(System.err, true));
        if (System.getProperty("java.util.logging.config.file") == null) {
            System.getProperties().putIfAbsent("java.util.logging.config.class", "serval.boot.LogSetup");
        }
    }

    @Override
    public void write(int value) {
        write(new byte[] {(byte) value}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int count) {
        Objects.checkFromIndexSize(offset, count, bytes.length);
        append(isError, bytes, offset, count);
    }

    /** The stream is every app's. */
    @Override
    public void close() {}

    private static native void append(boolean isError, byte[] bytes, int offset, int count);
}
