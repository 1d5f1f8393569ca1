package serval.container;

import jakarta.annotation.PostConstruct;
import jakarta.annotation.PreDestroy;
import jakarta.servlet.Servlet;
import jakarta.servlet.ServletException;
import java.lang.annotation.Annotation;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import serval.boot.PathLoader;
import serval.bridge.Node;

/** Loads, makes and disposes of the objects that the container manages: servlets, filters, listeners and handlers. */
public final class Components {
    static final String DEFAULT_SERVLET = "org.apache.catalina.servlets.DefaultServlet";
    static final String JSP_SERVLET = "org.apache.jasper.servlet.JspServlet";
    static final String TOMCAT_FILTERS = "org.apache.catalina.filters.";

    /** Fills a new component's fields, before its {@code @PostConstruct} methods run. */
    public interface Injector {
        void inject(Object component) throws ServletException;
    }

    private final Application app;
    private volatile Injector injector;
    /** Weak, since the app need not register them. */
    private final Map<Servlet, Boolean> createdServlets = Collections.synchronizedMap(new WeakHashMap<>());

    Components(Application app) {
        this.app = app;
    }

    public void setInjector(Injector injector) {
        this.injector = injector;
    }

    /** Tomcat's names for its servlets and filters stand for the container's own. */
    public <T> Class<? extends T> load(String name, Class<T> kind) throws ServletException {
        try {
            Class<?> type = name.equals(DEFAULT_SERVLET)
                    ? DefaultServlet.class
                    : name.equals(JSP_SERVLET)
                            ? Class.forName("serval.jsp.PageServlet")
                            : name.startsWith(TOMCAT_FILTERS)
                                    ? Class.forName("serval.filters." + name.substring(TOMCAT_FILTERS.length()))
                                    : Class.forName(name, false, app.loader);
            if (!kind.isAssignableFrom(type)) throw new ServletException(name + " is not a " + kind.getName());
            return type.asSubclass(kind);
        } catch (ClassNotFoundException absent) {
            throw new ServletException("the class " + name + " is neither in the app nor in lib/", absent);
        }
    }

    public <T> T create(Class<T> type) throws ServletException {
        return adopt(construct(type));
    }

    /** For the app to register. */
    <T extends Servlet> T createServlet(Class<T> type) throws ServletException {
        T servlet = create(type);
        createdServlets.put(servlet, true);
        return servlet;
    }

    boolean hasCreated(Servlet servlet) {
        return createdServlets.containsKey(servlet);
    }

    static <T> T construct(Class<T> type) throws ServletException {
        try {
            return type.getConstructor().newInstance();
        } catch (InvocationTargetException thrown) {
            throw new ServletException("the constructor of " + type.getName() + " failed", thrown.getCause());
        } catch (ReflectiveOperationException unusable) {
            throw new ServletException(
                    type.getName() + " must be a public class with a public constructor without parameters", unusable);
        }
    }

    /** Injects into an object and calls its {@code @PostConstruct} methods. */
    public <T> T adopt(T component) throws ServletException {
        if (injector != null) injector.inject(component);
        for (Method callback : callbacks(component.getClass(), "post_construct", PostConstruct.class)) {
            call(callback, component);
        }
        return component;
    }

    /** Calls the {@code @PreDestroy} methods, and logs a failure. */
    public void dispose(Object component) {
        try {
            for (Method callback : callbacks(component.getClass(), "pre_destroy", PreDestroy.class)) {
                call(callback, component);
            }
        } catch (ServletException | LinkageError failure) {
            app.log.error("cannot dispose of " + component.getClass().getName(), failure);
        }
    }

    /**
     * Whether the class itself may have annotations for the container, and the descriptor does not call itself
     * complete.
     */
    public boolean readsAnnotations(Class<?> type) {
        return !app.model.get("descriptor").flag("metadata_complete") && mayBeAnnotated(type);
    }

    /** Spares most apps reflection on annotations, which is slow to start. */
    static boolean mayBeAnnotated(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        if (loader == null
                || loader == Components.class.getClassLoader()
                || type.getName().startsWith("jakarta.servlet.")) return false;
        return !(loader instanceof PathLoader own) || own.mayBeManaged(type);
    }

    /** Those of superclasses first, without the ones that a subclass overrides. */
    private List<Method> callbacks(Class<?> concrete, String table, Class<? extends Annotation> marker) {
        Node declared = app.model.get("descriptor").get("naming").get(table);
        List<Method> callbacks = new ArrayList<>(0);
        for (Class<?> type = concrete; type != null; type = type.getSuperclass()) {
            Node named = declared.fields().get(type.getName());
            if (named == null && !readsAnnotations(type)) continue;
            for (Method method : type.getDeclaredMethods()) {
                if (method.getParameterCount() > 0 || method.isBridge()) continue;
                boolean marked =
                        named != null ? method.getName().equals(named.text()) : method.isAnnotationPresent(marker);
                if (marked && !isOverridden(method, concrete)) callbacks.add(0, method);
            }
        }
        return callbacks;
    }

    public static boolean isOverridden(Method method, Class<?> concrete) {
        if (Modifier.isPrivate(method.getModifiers())) return false;
        for (Class<?> type = concrete; type != method.getDeclaringClass(); type = type.getSuperclass()) {
            for (Method other : type.getDeclaredMethods()) {
                if (other.getName().equals(method.getName())
                        && Arrays.equals(other.getParameterTypes(), method.getParameterTypes())
                        && !other.isBridge()) return true;
            }
        }
        return false;
    }

    private static void call(Method callback, Object component) throws ServletException {
        try {
            callback.setAccessible(true);
            callback.invoke(component);
        } catch (ReflectiveOperationException failure) {
            throw new ServletException(
                    callback + " failed", failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
    }
}
