package serval.naming;

import jakarta.servlet.ServletException;
import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Node;
import serval.container.Application;
import serval.container.Components;

/**
 * Injects what {@code @Resource} and {@code <injection-target>} ask for, and has the app's Weld do the same for
 * {@code @Inject}. An app that asks for nothing loads only this class.
 */
public final class Injection implements Components.Injector {
    /** Weld knows only a few containers. Of their protocols, this one needs none of the container's classes. */
    private static final String CDI_MODE = "org.eclipse.jetty.cdi";

    private static final String CDI_DECORATOR = "org.eclipse.jetty.cdi.decorator";

    private final Application app;
    /** By class name: the JNDI names by property. */
    private final Map<String, Map<String, String>> declared = new HashMap<>();

    private final Map<Class<?>, List<Dependency>> known = new ConcurrentHashMap<>();

    public Injection(Application app, Node naming) {
        this.app = app;
        for (Node initializer : app.model.items("initializers")) {
            if (initializer.text("class").startsWith("org.jboss.weld.")) {
                app.context.setAttribute(CDI_MODE, "CdiDecoratingListener");
            }
        }
        for (String kind : new String[] {"environment", "references"}) {
            for (Map.Entry<String, Node> entry : naming.get(kind).fields().entrySet()) {
                for (Node target : entry.getValue().items("injection_targets")) {
                    declared.computeIfAbsent(target.text("class"), name -> new HashMap<>())
                            .put(target.text("name"), entry.getKey());
                }
            }
        }
    }

    @Override
    public void inject(Object component) throws ServletException {
        Class<?> concrete = component.getClass();
        List<Dependency> dependencies = known.get(concrete);
        if (dependencies == null) {
            dependencies = new ArrayList<>(0);
            for (Class<?> type = concrete; type != null; type = type.getSuperclass()) {
                Map<String, String> named = declared.getOrDefault(type.getName(), Map.of());
                boolean annotated = app.components.readsAnnotations(type);
                if (annotated || !named.isEmpty()) {
                    dependencies.addAll(0, Dependency.of(app, type, concrete, named, annotated));
                }
            }
            // The class of a JSP page must be free to go when the page changes.
            if (concrete.getClassLoader() == app.loader) known.put(concrete, dependencies);
        }
        for (Dependency dependency : dependencies) dependency.inject(app, component);
        Object decorator = app.context.getAttribute(CDI_DECORATOR);
        if (decorator != null && concrete.getClassLoader() != Injection.class.getClassLoader()) {
            injectBeans(decorator, component);
        }
    }

    private static void injectBeans(Object decorator, Object component) throws ServletException {
        try {
            decorator.getClass().getMethod("decorate", Object.class).invoke(decorator, component);
        } catch (ReflectiveOperationException failure) {
            throw new ServletException(
                    "CDI cannot inject into " + component.getClass().getName(),
                    failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
    }
}
