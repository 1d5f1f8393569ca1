package serval.boot;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.logging.ConsoleHandler;
import java.util.logging.Level;
import java.util.logging.LogRecord;

/**
 * Passes the records of {@code java.util.logging} to the server's log. It is a console handler because frameworks look
 * for one to replace.
 */
public final class LogHandler extends ConsoleHandler {
    public LogHandler() {
        setLevel(Level.ALL);
    }

    @Override
    public void publish(LogRecord record) {
        if (!isLoggable(record)) return;
        StringWriter text = new StringWriter().append(getFormatter().formatMessage(record));
        if (record.getThrown() != null) record.getThrown().printStackTrace(new PrintWriter(text.append('\n')));
        int level = record.getLevel().intValue();
        int rank = level >= Level.SEVERE.intValue()
                ? 3
                : level >= Level.WARNING.intValue() ? 2 : level >= Level.INFO.intValue() ? 1 : 0;
        log(rank, record.getLoggerName(), text.toString());
    }

    private static native void log(int level, String logger, String message);
}
