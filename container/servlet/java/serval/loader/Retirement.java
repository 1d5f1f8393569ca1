package serval.loader;

import java.beans.Introspector;
import java.io.IOException;
import java.util.ResourceBundle;
import java.util.concurrent.Callable;
import serval.bridge.Log;

/** Removes what the JDK's own registries and caches hold of a stopped generation, and closes its loader. */
public final class Retirement {
    private Retirement() {}

    public static void retire(AppLoader loader, Log log) {
        if (loader.usesJdbc()) removeDrivers(loader, log);
        Introspector.flushCaches();
        ResourceBundle.clearCache(loader);
        try {
            loader.close();
        } catch (IOException failure) {
            log.error("cannot close the app's jars", failure);
        }
    }

    private static void removeDrivers(AppLoader loader, Log log) {
        try {
            Callable<?> remover = (Callable<?>) loader.defineCopy(DriverRemover.class).getConstructor().newInstance();
            for (Object driver : (Iterable<?>) remover.call()) log.info("deregistered the JDBC driver " + driver);
        } catch (Exception | LinkageError failure) {
            log.error("cannot deregister the app's JDBC drivers", failure);
        }
    }
}
