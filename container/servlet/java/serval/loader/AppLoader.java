package serval.loader;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import serval.boot.PathLoader;
import serval.shared.NamingScope;

/**
 * The loader of one generation. It looks in Java SE, in the APIs that the container supplies, in the app, and in its
 * parent.
 */
public final class AppLoader extends PathLoader implements NamingScope {
    private static final String[] SUPPLIED = {
        "jakarta.servlet.", "jakarta.el.", "jakarta.websocket.", "jakarta.annotation.",
        "org.apache.jasper.", "org.apache.el.", "org.apache.juli.", "org.apache.tomcat.",
    };

    /**
     * Frameworks that find this class upgrade requests through Tomcat's internals. Many WARs carry it without meaning
     * to.
     */
    private static final String TOMCAT_MARK = "org.apache.tomcat.websocket.server.WsHttpUpgradeHandler";

    static {
        registerAsParallelCapable();
    }

    private final boolean parentFirst;
    private volatile List<ClassFileTransformer> transformers;
    private volatile NamingScope naming;

    public AppLoader(String name, long path, boolean parentFirst, ClassLoader common) {
        super(name, path, "", common);
        this.parentFirst = parentFirst;
        try {
            verifyWebContent();
        } catch (IOException unreadable) {
            throw new UncheckedIOException(unreadable);
        }
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.startsWith("java.")) {
            return getPlatformClassLoader().loadClass(name);
        }
        Class<?> found = findLoadedClass(name);
        if (found != null) return found;
        if (hides(name)) throw new ClassNotFoundException(name);
        if (asksParentFirst(name)) {
            try {
                return getParent().loadClass(name);
            } catch (ClassNotFoundException absent) {
                return findClass(name);
            }
        }
        found = ownClass(name);
        return found != null ? found : getParent().loadClass(name);
    }

    @Override
    public URL getResource(String name) {
        boolean inherit = asksParentFirstFor(name);
        URL first = inherit ? getParent().getResource(name) : findResource(relative(name));
        if (first != null) return first;
        return inherit ? findResource(relative(name)) : getParent().getResource(name);
    }

    @Override
    public InputStream getResourceAsStream(String name) {
        boolean inherit = asksParentFirstFor(name);
        InputStream first = inherit ? getParent().getResourceAsStream(name) : ownResource(relative(name));
        if (first != null) return first;
        return inherit ? ownResource(relative(name)) : getParent().getResourceAsStream(name);
    }

    @Override
    public Enumeration<URL> getResources(String name) throws IOException {
        List<URL> all = Collections.list(findResources(relative(name)));
        all.addAll(
                asksParentFirstFor(name) ? 0 : all.size(),
                Collections.list(getParent().getResources(name)));
        return Collections.enumeration(all);
    }

    public void setNaming(NamingScope naming) {
        this.naming = naming;
    }

    @Override
    public Object namingContext() {
        return naming.namingContext();
    }

    /** Load-time weavers, such as Spring's, look this method up by name. */
    public synchronized void addTransformer(ClassFileTransformer transformer) {
        if (transformers == null) transformers = new CopyOnWriteArrayList<>();
        transformers.add(transformer);
    }

    /** Tomcat does not either, so apps have come to patch sealed jars, and to carry two versions of one. */
    @Override
    protected boolean enforcesSealing() {
        return false;
    }

    @Override
    protected boolean transforms() {
        return transformers != null;
    }

    @Override
    protected byte[] transform(String name, byte[] bytes) throws ClassNotFoundException {
        for (ClassFileTransformer transformer : transformers) {
            try {
                byte[] changed = transformer.transform(this, name.replace('.', '/'), null, null, bytes);
                if (changed != null) bytes = changed;
            } catch (IllegalClassFormatException refused) {
                throw new ClassNotFoundException(name, refused);
            }
        }
        return bytes;
    }

    /** Apps that grew up on Tomcat ask for resources with a leading slash, and get them. */
    private static String relative(String name) {
        return name.startsWith("/") ? name.substring(1) : name;
    }

    private boolean asksParentFirstFor(String resource) {
        return parentFirst
                || resource.endsWith(".class")
                        && asksParentFirst(
                                resource.substring(0, resource.length() - 6).replace('/', '.'));
    }

    static boolean hides(String className) {
        return className.startsWith("serval.boot.") || className.equals(TOMCAT_MARK);
    }

    @Override
    public boolean asksParentFirst(String className) {
        if (parentFirst || className.startsWith("java.")) return true;
        if (className.startsWith("jakarta.") || className.startsWith("org.apache.")) {
            if (className.startsWith("jakarta.servlet.jsp.jstl.") || className.startsWith("org.apache.tomcat.jdbc.")) {
                return false;
            }
            for (String prefix : SUPPLIED) {
                if (className.startsWith(prefix)) return true;
            }
            return false;
        }
        int dot = className.lastIndexOf('.');
        return dot > 0 && mayBeJavaSe(className) && JavaSe.PACKAGES.contains(className.substring(0, dot));
    }

    private static boolean mayBeJavaSe(String name) {
        return name.startsWith("javax.")
                || name.startsWith("jdk.")
                || name.startsWith("sun.")
                || name.startsWith("com.sun.")
                || name.startsWith("org.w3c.")
                || name.startsWith("org.xml.")
                || name.startsWith("org.ietf.")
                || name.startsWith("org.jcp.")
                || name.startsWith("netscape.");
    }

    /** Made only when an app first names a class that could be the JDK's. */
    private static final class JavaSe {
        static final Set<String> PACKAGES = new HashSet<>();

        static {
            for (Module module : ModuleLayer.boot().modules()) PACKAGES.addAll(module.getPackages());
        }
    }
}
