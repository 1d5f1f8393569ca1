package serval.container;

import jakarta.servlet.ServletContextAttributeEvent;
import jakarta.servlet.ServletContextAttributeListener;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestAttributeEvent;
import jakarta.servlet.ServletRequestAttributeListener;
import jakarta.servlet.ServletRequestEvent;
import jakarta.servlet.ServletRequestListener;
import jakarta.servlet.http.HttpSessionAttributeListener;
import jakarta.servlet.http.HttpSessionIdListener;
import jakarta.servlet.http.HttpSessionListener;
import java.util.ArrayList;
import java.util.EventListener;
import java.util.List;

/** An app's listeners: the declared ones, then those added by code. */
final class Listeners {
    private final Application app;
    private final List<EventListener> all = new ArrayList<>();
    private int declared;
    private boolean starting;
    private final List<ServletContextListener> initialized = new ArrayList<>();
    private final List<ServletContextAttributeListener> contextAttributes = new ArrayList<>();
    private final List<ServletRequestListener> requests = new ArrayList<>();
    private final List<ServletRequestAttributeListener> requestAttributes = new ArrayList<>();

    Listeners(Application app) {
        this.app = app;
    }

    static void checkKind(Class<?> type) {
        Class<?>[] kinds = {
            ServletContextListener.class,
            ServletContextAttributeListener.class,
            ServletRequestListener.class,
            ServletRequestAttributeListener.class,
            HttpSessionListener.class,
            HttpSessionIdListener.class,
            HttpSessionAttributeListener.class,
        };
        for (Class<?> kind : kinds) {
            if (kind.isAssignableFrom(type)) return;
        }
        throw new IllegalArgumentException(
                type.getName() + " implements none of the listener interfaces of the Servlet API");
    }

    void addDeclared(EventListener listener) {
        all.add(declared++, listener);
    }

    void add(EventListener listener) {
        checkKind(listener.getClass());
        if (starting && listener instanceof ServletContextListener) {
            throw new IllegalArgumentException("only a ServletContainerInitializer may add a ServletContextListener");
        }
        all.add(listener);
        if (starting) subscribe(listener);
    }

    private void subscribe(EventListener listener) {
        if (listener instanceof ServletContextAttributeListener kind) contextAttributes.add(kind);
        if (listener instanceof ServletRequestListener kind) requests.add(kind);
        if (listener instanceof ServletRequestAttributeListener kind) requestAttributes.add(kind);
        if (listener instanceof HttpSessionListener kind) app.sessions.listeners.add(kind);
        if (listener instanceof HttpSessionIdListener kind) app.sessions.idListeners.add(kind);
        if (listener instanceof HttpSessionAttributeListener kind) app.sessions.attributeListeners.add(kind);
    }

    void start() throws StartFailure {
        starting = true;
        for (EventListener listener : all) subscribe(listener);
        for (int i = 0; i < all.size(); i++) {
            if (!(all.get(i) instanceof ServletContextListener listener)) continue;
            app.context.restricted = i >= declared;
            try {
                // One that fails halfway still gets to release what it has taken.
                synchronized (initialized) {
                    initialized.add(listener);
                }
                listener.contextInitialized(new ServletContextEvent(app.context));
            } catch (Throwable failure) {
                throw new StartFailure("listener " + listener.getClass().getName(), failure);
            } finally {
                app.context.restricted = false;
            }
        }
    }

    void stop() {
        ServletContextListener[] started;
        synchronized (initialized) {
            started = initialized.toArray(new ServletContextListener[0]);
        }
        for (int i = started.length - 1; i >= 0; i--) {
            try {
                started[i].contextDestroyed(new ServletContextEvent(app.context));
            } catch (Throwable failure) {
                failed(started[i], failure);
            }
        }
        for (int i = declared - 1; i >= 0; i--) app.components.dispose(all.get(i));
    }

    boolean watchRequests() {
        return !requests.isEmpty();
    }

    void requestInitialized(ServletRequest request) {
        for (ServletRequestListener listener : requests) {
            listener.requestInitialized(new ServletRequestEvent(app.context, request));
        }
    }

    void requestDestroyed(ServletRequest request) {
        for (int i = requests.size() - 1; i >= 0; i--) {
            try {
                requests.get(i).requestDestroyed(new ServletRequestEvent(app.context, request));
            } catch (Throwable failure) {
                failed(requests.get(i), failure);
            }
        }
    }

    void contextAttributeChanged(String name, Object old, Object value) {
        if (contextAttributes.isEmpty() || old == null && value == null) return;
        ServletContextAttributeEvent event =
                new ServletContextAttributeEvent(app.context, name, old == null ? value : old);
        for (int i = 0; i < contextAttributes.size(); i++) {
            ServletContextAttributeListener listener = contextAttributes.get(i);
            if (old == null) listener.attributeAdded(event);
            else if (value == null) listener.attributeRemoved(event);
            else listener.attributeReplaced(event);
        }
    }

    void requestAttributeChanged(ServletRequest request, String name, Object old, Object value) {
        if (requestAttributes.isEmpty() || old == null && value == null) return;
        ServletRequestAttributeEvent event =
                new ServletRequestAttributeEvent(app.context, request, name, old == null ? value : old);
        for (ServletRequestAttributeListener listener : requestAttributes) {
            if (old == null) listener.attributeAdded(event);
            else if (value == null) listener.attributeRemoved(event);
            else listener.attributeReplaced(event);
        }
    }

    private void failed(EventListener listener, Throwable failure) {
        app.log.error("listener " + listener.getClass().getName() + " failed", failure);
    }
}
