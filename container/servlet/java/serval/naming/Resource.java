package serval.naming;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.naming.spi.ObjectFactory;
import serval.bridge.Node;
import serval.container.Application;

/** An object that the container makes for an app, and closes when the app stops. */
final class Resource implements AutoCloseable {
    private static final String BEAN_FACTORY = "org.apache.naming.factory.BeanFactory";
    private static final String MAIL_FACTORY = "org.apache.naming.factory.MailSessionFactory";
    /** Factories that come with Tomcat. The container's pool stands in for them, unless the app brings them itself. */
    private static final Set<String> POOL_FACTORIES = Set.of(
            "org.apache.tomcat.dbcp.dbcp2.BasicDataSourceFactory",
            "org.apache.tomcat.dbcp.dbcp.BasicDataSourceFactory",
            "org.apache.tomcat.jdbc.pool.DataSourceFactory");

    final String type;
    private final Application app;
    private final String name;
    private final Map<String, String> properties;
    private final String factory;
    private final String closeMethod;
    private final boolean isSingleton;
    private volatile Object instance;
    private boolean closed;

    Resource(Application app, String name, Node declaration) {
        this.app = app;
        this.name = name;
        type = declaration.text("type_name");
        properties = declaration.table("properties");
        factory = properties.remove("factory");
        closeMethod = properties.remove("closeMethod");
        isSingleton = !"false".equalsIgnoreCase(properties.remove("singleton"));
        app.closeAtStop(this);
    }

    void prepare(Context context) throws NamingException {
        if (isSingleton) get(context);
    }

    Object get(Context context) throws NamingException {
        if (instance != null) return instance;
        synchronized (this) {
            if (instance != null) return instance;
            if (closed) throw new NamingException("the resource " + name + " is closed, because its app has stopped");
            try {
                Object made = make(context);
                if (made == null) throw new IllegalArgumentException(factory + " made nothing of it");
                if (isSingleton) instance = made;
                return made;
            } catch (Exception | LinkageError failure) {
                throw failure(
                        "cannot make the resource " + name,
                        failure instanceof InvocationTargetException ? failure.getCause() : failure);
            }
        }
    }

    static NamingException failure(String message, Throwable cause) {
        NamingException failure = new NamingException(message + ": " + cause);
        failure.setRootCause(cause);
        return failure;
    }

    private Object make(Context context) throws Exception {
        boolean isPool = factory == null
                ? type.equals("javax.sql.DataSource")
                : POOL_FACTORIES.contains(factory)
                        && app.loader.getResource(factory.replace('.', '/') + ".class") == null;
        if (isPool) return Pools.open(app, name, new HashMap<>(properties));
        if (BEAN_FACTORY.equals(factory)) return Values.bean(load(type), properties, app.loader);
        if (factory == null ? type.endsWith(".mail.Session") : factory.equals(MAIL_FACTORY)) return mailSession();
        if (factory == null) {
            throw new IllegalArgumentException(
                    "a resource of the type " + type + " needs a factory, such as " + BEAN_FACTORY);
        }
        Reference reference = new Reference(type, factory, null);
        properties.forEach((key, value) -> reference.add(new StringRefAddr(key, value)));
        ObjectFactory maker =
                load(factory).asSubclass(ObjectFactory.class).getConstructor().newInstance();
        return maker.getObjectInstance(
                reference,
                new CompositeName().add(name.substring(name.lastIndexOf('/') + 1)),
                context,
                new Hashtable<>());
    }

    /** By reflection, since the mail API is the app's. */
    private Object mailSession() throws ReflectiveOperationException {
        Properties settings = new Properties();
        settings.putAll(Map.of("mail.transport.protocol", "smtp", "mail.smtp.host", "localhost"));
        settings.putAll(properties);
        Object password = settings.remove("password");
        Object session = load(type).getMethod("getInstance", Properties.class).invoke(null, settings);
        String protocol = settings.getProperty("mail.transport.protocol");
        String user = settings.getProperty("mail." + protocol + ".user", settings.getProperty("mail.user"));
        if (password == null || user == null) return session;
        String host = settings.getProperty("mail." + protocol + ".host", settings.getProperty("mail.host"));
        Class<?> address = load(type.replace("Session", "URLName"));
        Class<?> login = load(type.replace("Session", "PasswordAuthentication"));
        Object server = address.getConstructor(
                        String.class, String.class, int.class, String.class, String.class, String.class)
                .newInstance(protocol, host, -1, null, user, null);
        Object credentials = login.getConstructor(String.class, String.class).newInstance(user, password);
        session.getClass()
                .getMethod("setPasswordAuthentication", address, login)
                .invoke(session, server, credentials);
        return session;
    }

    private Class<?> load(String className) throws ClassNotFoundException {
        return Class.forName(className, true, app.loader);
    }

    @Override
    public synchronized void close() throws ReflectiveOperationException {
        Object made = instance;
        closed = true;
        instance = null;
        if (made == null || "".equals(closeMethod)) return;
        if (closeMethod == null && !(made instanceof AutoCloseable) && !type.equals("javax.sql.DataSource")) return;
        for (Method method : made.getClass().getMethods()) {
            if (method.getParameterCount() > 0 || !method.getName().equals(closeMethod == null ? "close" : closeMethod))
                continue;
            method.trySetAccessible();
            method.invoke(made);
            return;
        }
        if (closeMethod != null) {
            throw new NoSuchMethodException(
                    made.getClass().getName() + "." + closeMethod + ", the closeMethod of " + name);
        }
    }
}
