package serval.boot;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.logging.LogManager;

/** Configures {@code java.util.logging}, which makes an instance at its first use and stays unloaded until then. */
public final class LogSetup {
    private static final String CONFIGURATION = ".level = INFO";

    public LogSetup() throws IOException, ReflectiveOperationException {
        defineHandlers();
        byte[] configuration = CONFIGURATION.getBytes(StandardCharsets.ISO_8859_1);
        LogManager manager = LogManager.getLogManager();
        manager.readConfiguration(new ByteArrayInputStream(configuration));
        RootHandlers.set(manager);
    }

    /** Defines {@link LogHandler} and the lists of handlers in the system loader, unless that has been done. */
    private static native void defineHandlers();
}
