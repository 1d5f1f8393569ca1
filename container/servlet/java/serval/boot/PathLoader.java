package serval.boot;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.MalformedURLException;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLClassLoader;
import java.net.URLConnection;
import java.security.CodeSigner;
import java.security.CodeSource;
import java.security.PermissionCollection;
import java.security.Permissions;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import java.util.jar.Attributes;
import java.util.jar.JarFile;
import java.util.jar.Manifest;

/**
 * A parent-first loader over folders and jars, which are indexed and inflated outside the VM.
 *
 * <p>The {@code common} and {@code container} loaders are instances, so the system loader defines this package.
 */
public class PathLoader extends URLClassLoader {
    static {
        registerAsParallelCapable();
        // The JDK's cache would keep the jars of every generation open for good.
        URLConnection.setDefaultUseCaches("jar", false);
    }

    private final long path;
    /** The package prefix of classes that no parent has, which spares them a search there. */
    private final String ownPrefix;

    private ProtectionDomain[] domains = new ProtectionDomain[0];
    private Manifest[] manifests = new Manifest[0];
    private JarFile[] openJars = new JarFile[0];
    private SignedJar[] signedJars = new SignedJar[0];
    private boolean[] isUnsigned = new boolean[0];
    /**
     * For each package, twice the index of its first class's place, plus one if that class is signed. The JDK compares
     * signers too, but does not see the classes that the server defines.
     */
    private final ConcurrentHashMap<String, Integer> packageOrigins = new ConcurrentHashMap<>();

    private final Object sourcesLock = new Object();
    /** A lock for each class until it is defined. The inherited ones would stay for good. */
    private final ConcurrentHashMap<String, Object> defining = new ConcurrentHashMap<>();

    private volatile boolean closed;
    /** Those of the root logger, if this is an app's loader and the app has logged. */
    volatile AutoCloseable logHandlers;

    /** @param path the number of a class path that the server has opened */
    public PathLoader(String name, long path, String ownPrefix, ClassLoader parent) {
        super(name, new URL[0], parent);
        this.path = path;
        this.ownPrefix = ownPrefix;
        if (parent == getSystemClassLoader()) LazyMessages.source = this;
    }

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.startsWith("java.")) return getPlatformClassLoader().loadClass(name);
        Class<?> own = asksParentFirst(name) ? null : ownClass(name);
        return own != null ? own : super.loadClass(name, resolve);
    }

    public boolean asksParentFirst(String className) {
        return !className.startsWith(ownPrefix);
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        Class<?> own = ownClass(name);
        if (own == null) {
            throw new ClassNotFoundException(closed ? name + " (" + getName() + " has been stopped)" : name);
        }
        return own;
    }

    /** The class as this loader has loaded it or can define it, else null. */
    protected final Class<?> ownClass(String name) throws ClassNotFoundException {
        Class<?> loaded = findLoadedClass(name);
        if (loaded != null || name.indexOf('/') >= 0) return loaded;
        String internalName = name.replace('.', '/');
        int index = locate(path, internalName.concat(".class"), 0);
        if (index < 0) return null;
        Object lock = new Object();
        Object earlier = defining.putIfAbsent(name, lock);
        synchronized (earlier != null ? earlier : lock) {
            loaded = findLoadedClass(name);
            try {
                if (loaded == null) loaded = defineFrom(index, name, internalName);
            } catch (IOException unreadable) {
                throw new ClassNotFoundException(name, unreadable);
            }
        }
        defining.remove(name);
        return loaded;
    }

    private Class<?> defineFrom(int index, String name, String internalName) throws IOException, ClassNotFoundException {
        SignedJar signed = signedJar(index);
        if (signed != null) return defineSigned(signed, index, name, internalName.concat(".class"));
        joinPackage(name, index, false);
        if (!transforms()) return define(path, index, internalName, this, domain(index));
        byte[] bytes = transform(name, read(path, index, internalName.concat(".class")));
        return defineClass(name, bytes, 0, bytes.length, domain(index));
    }

    private Class<?> defineSigned(SignedJar jar, int index, String name, String file)
            throws IOException, ClassNotFoundException {
        ByteArrayOutputStream verified = new ByteArrayOutputStream();
        CodeSigner[] signers = jar.verify(file, verified);
        byte[] bytes = verified.size() == 0 ? null : verifiedClass(path, index, file, verified.toByteArray());
        if (bytes == null) throw new ClassNotFoundException(name);
        joinPackage(name, index, signers != null);
        if (transforms()) bytes = transform(name, bytes);
        CodeSource source = new CodeSource(domain(index).getCodeSource().getLocation(), signers);
        return defineClass(name, bytes, 0, bytes.length, source);
    }

    /** Throws if a signed jar's web fragment or static files have been altered. */
    protected final void verifyWebContent() throws IOException {
        for (int index = 0, size = size(path); index < size; index++) {
            if (signedJarPath(path, index) != null) signedJar(index).verifyWebContent();
        }
    }

    /** Whether a sealed package refuses classes from elsewhere. */
    protected boolean enforcesSealing() {
        return true;
    }

    protected boolean transforms() {
        return false;
    }

    /** The bytes to define in place of those that the class path holds. */
    protected byte[] transform(String name, byte[] bytes) throws ClassNotFoundException {
        return bytes;
    }

    /** False if the class file mentions no annotation for injection, life cycle, security or multipart. */
    public final boolean mayBeManaged(Class<?> type) {
        return mentionsManagement(path, type.getName().replace('.', '/').concat(".class"));
    }

    /**
     * The inherited method opens the code source to grant access to it, which matters only under a security manager.
     */
    @Override
    protected PermissionCollection getPermissions(CodeSource source) {
        return new Permissions();
    }

    @Override
    public URL findResource(String name) {
        int index = locate(path, name, 0);
        return index < 0 ? null : resourceUrl(index, name);
    }

    @Override
    public Enumeration<URL> findResources(String name) {
        List<URL> found = new ArrayList<>();
        for (int index = locate(path, name, 0); index >= 0; index = locate(path, name, index + 1)) {
            found.add(resourceUrl(index, name));
        }
        return Collections.enumeration(found);
    }

    @Override
    public InputStream getResourceAsStream(String name) {
        InputStream inherited = getParent().getResourceAsStream(name);
        return inherited != null ? inherited : ownResource(name);
    }

    protected final InputStream ownResource(String name) {
        int index = locate(path, name, 0);
        if (index < 0) return null;
        try {
            SignedJar signed = signedJar(index);
            if (signed != null) signed.verify(name, OutputStream.nullOutputStream());
            return isSmall(path, index, name)
                    ? new ByteArrayInputStream(read(path, index, name))
                    : resourceUrl(index, name).openStream();
        } catch (IOException unreadable) {
            return null;
        }
    }

    @Override
    public URL[] getURLs() {
        URL[] urls = new URL[size(path)];
        for (int index = 0; index < urls.length; index++) urls[index] = toUrl(address(path, index, null));
        return urls;
    }

    @Override
    protected void addURL(URL url) {
        try {
            append(path, new File(url.toURI()).getPath());
        } catch (URISyntaxException | IOException unusable) {
            throw new IllegalArgumentException("cannot add " + url + " to " + getName(), unusable);
        }
    }

    @Override
    public void close() throws IOException {
        closed = true;
        release(path);
        synchronized (sourcesLock) {
            for (JarFile jar : openJars) {
                if (jar != null) jar.close();
            }
            for (SignedJar jar : signedJars) {
                if (jar != null) jar.close();
            }
        }
    }

    /** Closes the handlers that the app has put on the root logger. This runs the app's code. */
    public final void closeLogHandlers() throws Exception {
        AutoCloseable handlers = logHandlers;
        if (handlers != null) handlers.close();
    }

    @Override
    public String toString() {
        return "ClassLoader[" + getName() + "]";
    }

    private URL resourceUrl(int index, String name) {
        String address = address(path, index, name);
        if (address.startsWith("jar:")) keepOpen(index);
        return toUrl(address);
    }

    /** Each use of a {@code jar:} URL opens the jar anew. That is cheap while another handle shares its index. */
    private void keepOpen(int index) {
        synchronized (sourcesLock) {
            URL location = domain(index).getCodeSource().getLocation();
            if (openJars[index] != null || closed) return;
            try {
                openJars[index] = new JarFile(new File(location.toURI()), false);
            } catch (IOException | URISyntaxException ignored) {
                // Whoever opens the URL is told.
            }
        }
    }

    private ProtectionDomain domain(int index) {
        synchronized (sourcesLock) {
            if (index >= domains.length) {
                int size = Math.max(index + 1, size(path));
                domains = Arrays.copyOf(domains, size);
                manifests = Arrays.copyOf(manifests, size);
                openJars = Arrays.copyOf(openJars, size);
                signedJars = Arrays.copyOf(signedJars, size);
                isUnsigned = Arrays.copyOf(isUnsigned, size);
            }
            if (domains[index] == null) {
                CodeSource source = new CodeSource(toUrl(address(path, index, null)), (CodeSigner[]) null);
                domains[index] = new ProtectionDomain(source, getPermissions(source), this, null);
            }
            return domains[index];
        }
    }

    /** Null unless the place is signed. */
    private SignedJar signedJar(int index) throws IOException {
        synchronized (sourcesLock) {
            if (index < isUnsigned.length && isUnsigned[index]) return null;
            String file = signedJarPath(path, index);
            domain(index);
            isUnsigned[index] = file == null;
            if (file != null && signedJars[index] == null) signedJars[index] = new SignedJar(file);
            return signedJars[index];
        }
    }

    /** Defines the package of a class, or checks that the class may join it. */
    private void joinPackage(String className, int index, boolean isSigned) throws IOException {
        String name = className.substring(0, Math.max(0, className.lastIndexOf('.')));
        Integer first = packageOrigins.get(name);
        if (first == null) {
            synchronized (packageOrigins) {
                first = packageOrigins.get(name);
                if (first == null) {
                    definePackageAt(name, index);
                    packageOrigins.put(name, first = index << 1 | (isSigned ? 1 : 0));
                }
            }
        }
        if (((first & 1) == 1) != isSigned) {
            throw new SecurityException(className + " and the other classes of its package have different signers");
        }
        if (first >> 1 != index && enforcesSealing()) checkSealing(getDefinedPackage(name), index);
    }

    private void checkSealing(Package known, int index) throws IOException {
        boolean violates = known.isSealed()
                ? !known.isSealed(domain(index).getCodeSource().getLocation())
                : seals(manifest(index), known.getName());
        if (violates) {
            throw new SecurityException("sealing violation: the package " + known.getName() + " is in several places");
        }
    }

    private static boolean seals(Manifest manifest, String packageName) {
        if (manifest == null || packageName.isEmpty()) return false;
        Attributes section = manifest.getAttributes(packageName.replace('.', '/').concat("/"));
        String sealed = section == null ? null : section.getValue(Attributes.Name.SEALED);
        if (sealed == null) sealed = manifest.getMainAttributes().getValue(Attributes.Name.SEALED);
        return "true".equalsIgnoreCase(sealed);
    }

    private void definePackageAt(String name, int index) throws IOException {
        URL location = domain(index).getCodeSource().getLocation();
        Manifest manifest = manifest(index);
        try {
            if (manifest != null && !name.isEmpty()) definePackage(name, manifest, location);
            else definePackage(name, null, null, null, null, null, null, null);
        } catch (IllegalArgumentException ignored) {
            // A class that the app generated was first.
        }
    }

    private Manifest manifest(int index) throws IOException {
        synchronized (sourcesLock) {
            if (manifests[index] != null) return manifests[index];
        }
        byte[] bytes = packageManifest(path, index);
        if (bytes == null) return null;
        Manifest manifest = new Manifest(new ByteArrayInputStream(bytes));
        synchronized (sourcesLock) {
            return manifests[index] = manifest;
        }
    }

    private static URL toUrl(String address) {
        try {
            return new URL(address);
        } catch (MalformedURLException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** The first place from index {@code from} on that has {@code name}, or -1. */
    private static native int locate(long path, String name, int from);

    private static native byte[] read(long path, int index, String name) throws IOException;

    /** Defines a class from where its bytes lie, which for a jar is the server's cache. */
    private static native Class<?> define(long path, int index, String name, ClassLoader loader, Object domain)
            throws IOException;

    /** The jar whose signature holds for the place, or null. */
    private static native String signedJarPath(long path, int index) throws IOException;

    /** What to define for a class file of that jar, which a {@code javax} app needs translated. Null if nothing. */
    private static native byte[] verifiedClass(long path, int index, String name, byte[] file) throws IOException;

    private static native boolean isSmall(long path, int index, String name);

    /** The URL of a resource or, without a name, of the folder or jar. */
    private static native String address(long path, int index, String name);

    /** What a jar's manifest says about packages, or null if it says nothing. */
    private static native byte[] packageManifest(long path, int index);

    private static native boolean mentionsManagement(long path, String name);

    private static native int size(long path);

    private static native void append(long path, String file) throws IOException;

    private static native void release(long path);
}
