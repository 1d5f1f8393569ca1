package serval.boot;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.logging.LogManager;

/** Configures {@code java.util.logging}, which makes an instance at its first use and stays unloaded until then. */
public final class LogSetup {
    private static final String CONFIGURATION = """
            handlers = serval.boot.LogHandler
            .level = INFO
            """;

    public LogSetup() throws IOException {
        defineHandler();
        byte[] configuration = CONFIGURATION.getBytes(StandardCharsets.ISO_8859_1);
        LogManager.getLogManager().readConfiguration(new ByteArrayInputStream(configuration));
    }

    /** Defines {@link LogHandler} in the system loader, unless that has been done. */
    private static native void defineHandler();
}
