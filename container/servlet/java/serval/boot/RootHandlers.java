package serval.boot;

import java.lang.reflect.Field;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogManager;
import java.util.logging.Logger;

/**
 * Takes the place of the root logger's list of handlers, and gives each app a list of its own. Frameworks replace those
 * handlers, which must neither silence the other apps nor receive their lines.
 *
 * <p>It overrides the methods that {@link Logger} calls.
 */
final class RootHandlers extends CopyOnWriteArrayList<Handler> implements Runnable {
    private static final long serialVersionUID = 1;

    private final transient Logger root;
    /** For code that acts for no app. */
    private final transient AppHandlers shared = new AppHandlers();

    private RootHandlers(Logger root) {
        this.root = root;
    }

    /** Installs the list, or gives the acting app its first handler back. */
    static void set(LogManager manager) throws ReflectiveOperationException {
        // While the manager is being set up, it does not give the root logger out yet.
        Logger root = (Logger) field(LogManager.class, "rootLogger").get(manager);
        Object configuration = field(Logger.class, "config").get(root);
        Field handlers = field(configuration.getClass(), "handlers");
        if (handlers.get(configuration) instanceof RootHandlers installed) {
            installed.ofActingApp().close();
        } else {
            RootHandlers lists = new RootHandlers(root);
            handlers.set(configuration, lists);
            manager.addConfigurationListener(lists);
        }
    }

    /** Makes the handlers of a new configuration at once. Otherwise the next app to log would get them. */
    @Override
    public void run() {
        root.getHandlers();
    }

    @Override
    public boolean add(Handler handler) {
        return ofActingApp().list.add(handler);
    }

    @Override
    public boolean remove(Object handler) {
        return ofActingApp().list.remove(handler);
    }

    @Override
    public <T> T[] toArray(T[] array) {
        return ofActingApp().list.toArray(array);
    }

    private AppHandlers ofActingApp() {
        if (!(actingLoader() instanceof PathLoader loader)) return shared;
        if (loader.logHandlers == null) {
            AppHandlers first = new AppHandlers();
            synchronized (this) {
                if (loader.logHandlers == null) loader.logHandlers = first;
            }
        }
        return (AppHandlers) loader.logHandlers;
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        open(field);
        return field;
    }

    /** Makes the field accessible without opening its package to apps. */
    private static native void open(Object field);

    private static native Object actingLoader();
}
