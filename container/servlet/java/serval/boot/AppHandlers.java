package serval.boot;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;

/** The root logger's handlers as one generation sees them. Its loader holds them, so they end with it. */
final class AppHandlers implements AutoCloseable {
    final List<Handler> list = new CopyOnWriteArrayList<>();

    AppHandlers() {
        list.add(new LogHandler());
    }

    /** Goes back to the server's log alone, and closes the other handlers. */
    @Override
    public void close() {
        Handler[] former = list.toArray(new Handler[0]);
        list.add(new LogHandler());
        for (Handler handler : former) list.remove(handler);
        for (Handler handler : former) handler.close();
    }
}
