package serval.container;

import jakarta.servlet.Registration;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import serval.bridge.Node;

/** What the registrations of servlets and filters have in common. */
public abstract class Holder<T> implements Registration.Dynamic {
    final Application app;
    private final String name;
    private final Class<T> kind;
    private final Map<String, String> parameters = new LinkedHashMap<>();
    /** Null until a declaration without a class is completed by code. */
    String className;
    /** Whether the container supplied the registration, so that the app may make its own under this name. */
    boolean replaceable;

    boolean asyncSupported;
    private Class<? extends T> type;
    /** An instance that the app made itself. */
    T given;

    Holder(Application app, String name, Class<T> kind) {
        this.app = app;
        this.name = name;
        this.kind = kind;
    }

    void declare(Node declaration) {
        className = declaration.text("class");
        parameters.putAll(declaration.table("init_parameters"));
        asyncSupported = declaration.flag("async_supported");
    }

    /** False if the registration has its class already. */
    final boolean complete(String newClassName, Class<? extends T> newType, T instance) {
        if (className != null && !replaceable) return false;
        replaceable = false;
        className = newClassName;
        type = newType;
        given = instance;
        return true;
    }

    final Class<? extends T> type() throws ServletException {
        if (className == null) {
            throw new ServletException(name + " has no class: neither the descriptor nor an initializer gives one");
        }
        if (type == null) type = app.components.load(className, kind);
        return type;
    }

    final T make() throws ServletException {
        return given != null ? given : app.components.create(type());
    }

    final void dispose(T instance) {
        if (instance != given) app.components.dispose(instance);
    }

    @Override
    public final String getName() {
        return name;
    }

    @Override
    public final String getClassName() {
        return className;
    }

    @Override
    public final void setAsyncSupported(boolean supported) {
        app.context.checkConfigurable();
        asyncSupported = supported;
    }

    @Override
    public final boolean setInitParameter(String key, String value) {
        return setInitParameters(Collections.singletonMap(key, value)).isEmpty();
    }

    @Override
    public final Set<String> setInitParameters(Map<String, String> added) {
        app.context.checkConfigurable();
        Set<String> taken = new LinkedHashSet<>();
        for (Map.Entry<String, String> entry : added.entrySet()) {
            if (entry.getKey() == null || entry.getValue() == null) {
                throw new IllegalArgumentException("an init parameter needs a name and a value");
            }
            if (parameters.containsKey(entry.getKey())) taken.add(entry.getKey());
        }
        if (taken.isEmpty()) parameters.putAll(added);
        return taken;
    }

    @Override
    public final String getInitParameter(String key) {
        return parameters.get(key);
    }

    @Override
    public final Map<String, String> getInitParameters() {
        return Collections.unmodifiableMap(new LinkedHashMap<>(parameters));
    }

    public final Enumeration<String> getInitParameterNames() {
        return Collections.enumeration(new ArrayList<>(parameters.keySet()));
    }

    public final Application application() {
        return app;
    }

    public final ServletContext getServletContext() {
        return app.context;
    }

    final void presetParameters(Map<String, String> preset) {
        parameters.putAll(preset);
    }
}
