package serval.naming;

import jakarta.annotation.Resource;
import jakarta.servlet.ServletException;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import serval.container.Application;
import serval.container.Components;

/** A field or setter, with the full JNDI name of what it is given. */
record Dependency(Target target, String name) {
    /**
     * Those that {@code type} itself declares for instances of {@code concrete}. Binds the names that its annotations
     * define.
     *
     * @param named what the descriptor says, which wins over annotations
     */
    static List<Dependency> of(
            Application app, Class<?> type, Class<?> concrete, Map<String, String> named, boolean annotated)
            throws ServletException {
        Map<String, Dependency> byProperty = new LinkedHashMap<>();
        List<Target> marked = annotated ? marked(type, concrete) : List.of();
        for (Resource resource : annotated ? type.getDeclaredAnnotationsByType(Resource.class) : new Resource[0]) {
            define(app, resource, resource.name());
        }
        for (Target target : marked) {
            Resource resource = target.member().getAnnotation(Resource.class);
            String name = resource.name().isEmpty() ? type.getName() + "/" + target.property() : resource.name();
            define(app, resource, name);
            byProperty.put(target.property(), new Dependency(target, Names.fullName(name)));
        }
        for (Map.Entry<String, String> entry : named.entrySet()) {
            try {
                byProperty.put(
                        entry.getKey(),
                        new Dependency(Target.named(type, entry.getKey()), Names.fullName(entry.getValue())));
            } catch (NoSuchFieldException absent) {
                throw new ServletException(
                        "the injection target " + type.getName() + " has no setter or field " + entry.getKey());
            }
        }
        return new ArrayList<>(byProperty.values());
    }

    private static List<Target> marked(Class<?> type, Class<?> concrete) throws ServletException {
        List<Target> targets = new ArrayList<>();
        for (Field field : type.getDeclaredFields()) {
            if (field.isAnnotationPresent(Resource.class)) targets.add(Target.of(field));
        }
        for (Method method : type.getDeclaredMethods()) {
            if (method.isBridge()
                    || !method.isAnnotationPresent(Resource.class)
                    || Components.isOverridden(method, concrete)) continue;
            Target setter = Target.of(method);
            if (setter == null) throw new ServletException(method + " has @Resource, but is no setter");
            targets.add(setter);
        }
        return targets;
    }

    private static void define(Application app, Resource resource, String name) {
        String target = resource.lookup().isEmpty() ? resource.mappedName() : resource.lookup();
        if (!target.isEmpty() && !name.isEmpty()) root(app).names().link(name, target);
    }

    private static NamingContext root(Application app) {
        return (NamingContext) app.loader.namingContext();
    }

    void inject(Application app, Object component) throws ServletException {
        try {
            Object value = root(app).lookup(name);
            // An entry that only conf/server.toml defines has no declared type.
            boolean isText = value instanceof String && Values.isSimple(target.type());
            target.set(component, isText ? Values.parse((String) value, target.type(), app.loader) : value);
        } catch (NamingException | ReflectiveOperationException | IllegalArgumentException failure) {
            // An environment entry without a value leaves the component its default.
            if (failure instanceof NameNotFoundException && Values.isSimple(target.type())) return;
            Throwable cause = failure instanceof InvocationTargetException ? failure.getCause() : failure;
            throw new ServletException("cannot inject " + name + " into " + target.member(), cause);
        }
    }
}
