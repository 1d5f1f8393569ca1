package org.apache.juli.logging;

import java.lang.reflect.Constructor;
import java.util.ServiceLoader;

/**
 * Makes the logs of Jasper, which all apps share. It replaces Tomcat's class, which looks for a provider in the context
 * loader of its first user: here that would be an app. As on Tomcat, only a provider in {@code lib/} counts.
 */
public class LogFactory {
    private static final LogFactory INSTANCE = new LogFactory();

    /** Null for {@code java.util.logging}. */
    private final Class<? extends Log> provider;

    private LogFactory() {
        var providers = ServiceLoader.load(Log.class, Log.class.getClassLoader()).iterator();
        provider = providers.hasNext() ? providers.next().getClass() : null;
    }

    public static LogFactory getFactory() {
        return INSTANCE;
    }

    public static Log getLog(Class<?> type) {
        return INSTANCE.getInstance(type);
    }

    public static Log getLog(String name) {
        return INSTANCE.getInstance(name);
    }

    /** Nothing is kept for a loader, so there is nothing to let go of. */
    public static void release(ClassLoader loader) {}

    public Log getInstance(Class<?> type) {
        return getInstance(type.getName());
    }

    public Log getInstance(String name) {
        if (provider == null) return new DirectJDKLog(name);
        try {
            Constructor<? extends Log> constructor = provider.getConstructor(String.class);
            return constructor.newInstance(name);
        } catch (ReflectiveOperationException unusable) {
            throw new LogConfigurationException("cannot make a log with " + provider.getName(), unusable);
        }
    }
}
