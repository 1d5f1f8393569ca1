package serval.naming;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.naming.Context;
import javax.naming.LinkRef;
import javax.naming.NamingException;
import serval.bridge.Node;
import serval.container.Application;
import serval.container.StartFailure;

/** The JNDI names of one generation: the read-only ones below {@code java:}, and any others that the app binds. */
public final class Names {
    static final String ENVIRONMENT = "java:comp/env/";
    /** The value of a name that is a context. */
    static final Object FOLDER = new Object();

    /** By full name, without empty parts. A value may be a {@link Resource} or a {@link LinkRef}. */
    final Map<String, Object> bindings = new ConcurrentHashMap<>();

    private final Application app;
    private final Node declared;

    public Names(Application app) {
        this.app = app;
        declared = app.model.get("descriptor").get("naming");
        define(ENVIRONMENT, FOLDER);
        for (String kind : new String[] {"references", "environment"}) {
            for (Map.Entry<String, Node> entry : declared.get(kind).fields().entrySet()) {
                String target = entry.getValue().text("lookup_name");
                if (target != null) link(entry.getKey(), target);
            }
        }
    }

    public Context context() {
        return new NamingContext(this, "", null);
    }

    /** Binds the environment entries, and makes the resources. */
    public void start() throws StartFailure {
        for (Map.Entry<String, Node> entry :
                declared.get("environment").fields().entrySet()) {
            String text = entry.getValue().text("value");
            try {
                if (text != null) define(entry.getKey(), Values.parse(text, typeOf(entry.getValue()), app.loader));
            } catch (ReflectiveOperationException | IllegalArgumentException unusable) {
                throw new StartFailure("the environment entry " + entry.getKey(), unusable);
            }
        }
        Map<String, Node> resources = declared.get("resources").fields();
        for (Map.Entry<String, Node> entry : resources.entrySet()) {
            define(entry.getKey(), new Resource(app, entry.getKey(), entry.getValue()));
        }
        for (String name : resources.keySet()) {
            try {
                if (bindings.get(fullName(name)) instanceof Resource resource) resource.prepare(context());
            } catch (NamingException failure) {
                // As on Tomcat, only those who look it up fail: the app may not need it, or its database may come up
                // later.
                app.log.warn(failure.getExplanation());
            }
        }
    }

    private Class<?> typeOf(Node entry) throws ReflectiveOperationException {
        if (entry.text("type_name") != null) return Class.forName(entry.text("type_name"), false, app.loader);
        for (Node target : entry.items("injection_targets")) {
            return Target.named(Class.forName(target.text("class"), false, app.loader), target.text("name"))
                    .type();
        }
        return String.class;
    }

    /** Makes {@code name} another name of {@code target}, unless it is bound. */
    void link(String name, String target) {
        if (!bindings.containsKey(fullName(name)) && !fullName(name).equals(fullName(target))) {
            define(name, new LinkRef(fullName(target)));
        }
    }

    private void define(String name, Object value) {
        String key = fullName(name);
        bindings.put(key, value);
        for (int end = key.indexOf('/'); end > 0; end = key.indexOf('/', end + 1)) {
            bindings.putIfAbsent(key.substring(0, end), FOLDER);
        }
    }

    /** For a name as descriptors and annotations give it. */
    static String fullName(String name) {
        return normalize(name.startsWith("java:") ? name : ENVIRONMENT + name);
    }

    static String normalize(String name) {
        StringBuilder key = new StringBuilder();
        for (String part : name.split("/")) {
            if (part.isEmpty()) continue;
            // "java:/comp" is "java:comp".
            if (key.length() > 0 && !"java:".contentEquals(key)) key.append('/');
            key.append(part);
        }
        // In a web app, the module's names are the component's.
        return key.indexOf("java:module/env") == 0
                ? "java:comp" + key.substring("java:module".length())
                : key.toString();
    }
}
