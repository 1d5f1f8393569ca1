package serval.bridge;

import java.io.PrintWriter;
import java.io.StringWriter;

/** Writes to the server's log in the name of one app. */
public final class Log {
    private final String app;

    public Log(String app) {
        this.app = app;
    }

    public void debug(String message) {
        Native.log(0, app, message);
    }

    public void info(String message) {
        Native.log(1, app, message);
    }

    public void warn(String message) {
        Native.log(2, app, message);
    }

    public void error(String message, Throwable cause) {
        Native.log(3, app, cause == null ? message : message + "\n" + stackTrace(cause));
    }

    public static String stackTrace(Throwable thrown) {
        StringWriter text = new StringWriter();
        thrown.printStackTrace(new PrintWriter(text));
        return text.toString().stripTrailing();
    }
}
