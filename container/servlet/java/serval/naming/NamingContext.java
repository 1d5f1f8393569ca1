package serval.naming;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.ContextNotEmptyException;
import javax.naming.InvalidNameException;
import javax.naming.LinkLoopException;
import javax.naming.LinkRef;
import javax.naming.Name;
import javax.naming.NameAlreadyBoundException;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import javax.naming.OperationNotSupportedException;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.spi.NamingManager;

/** A view of the names below one of an app's {@link Names}. */
public final class NamingContext implements Context, NameParser {
    private static final int LONGEST_LINK_CHAIN = 32;

    private final Names names;
    private final String path;
    private final Hashtable<Object, Object> environment;

    NamingContext(Names names, String path, Hashtable<?, ?> environment) {
        this.names = names;
        this.path = path;
        this.environment = environment == null ? new Hashtable<>() : new Hashtable<>(environment);
    }

    Names names() {
        return names;
    }

    private String key(String name) {
        return Names.normalize(name.startsWith("java:") ? name : path + "/" + name);
    }

    private Object bound(String key) throws NameNotFoundException {
        Object value = key.isEmpty() || key.equals("java:") ? Names.FOLDER : names.bindings.get(key);
        if (value == null) throw new NameNotFoundException(key + " is not bound");
        return value;
    }

    @Override
    public Object lookup(String name) throws NamingException {
        String key = key(name);
        Object value = bound(key);
        for (int links = 0; value instanceof LinkRef link; links++) {
            if (links == LONGEST_LINK_CHAIN) throw new LinkLoopException(key(name) + " leads to itself");
            value = bound(key = Names.normalize(link.getLinkName()));
        }
        return resolve(key, value);
    }

    @Override
    public Object lookupLink(String name) throws NamingException {
        return resolve(key(name), bound(key(name)));
    }

    private Object resolve(String key, Object value) throws NamingException {
        if (value == Names.FOLDER) return new NamingContext(names, key, environment);
        if (value instanceof Resource resource) return resource.get(this);
        if (!(value instanceof Reference) || value instanceof LinkRef) return value;
        try {
            return NamingManager.getObjectInstance(value, parse(key), this, environment);
        } catch (Exception failure) {
            throw Resource.failure("cannot make " + key, failure);
        }
    }

    @Override
    public void bind(String name, Object value) throws NamingException {
        if (names.bindings.putIfAbsent(writable(name), stored(value)) != null) {
            throw new NameAlreadyBoundException(key(name) + " is bound");
        }
    }

    @Override
    public void rebind(String name, Object value) throws NamingException {
        Object stored = stored(value);
        unbind(name);
        names.bindings.put(writable(name), stored);
    }

    private static Object stored(Object value) throws NamingException {
        if (value == null) throw new NamingException("null cannot be bound");
        Reference reference = value instanceof Referenceable described ? described.getReference() : null;
        return reference != null ? reference : value;
    }

    @Override
    public void unbind(String name) throws NamingException {
        String key = writable(name);
        names.bindings.keySet().removeIf(other -> isWithin(other, key));
    }

    @Override
    public void rename(String oldName, String newName) throws NamingException {
        String from = writable(oldName);
        String to = writable(newName);
        if (isWithin(to, from)) throw new InvalidNameException(from + " cannot move into itself");
        if (names.bindings.putIfAbsent(to, bound(from)) != null) throw new NameAlreadyBoundException(to + " is bound");
        for (Map.Entry<String, Object> entry : new TreeMap<>(names.bindings).entrySet()) {
            if (isWithin(entry.getKey(), from)) {
                names.bindings.put(to + entry.getKey().substring(from.length()), entry.getValue());
            }
        }
        unbind(oldName);
    }

    @Override
    public Context createSubcontext(String name) throws NamingException {
        bind(name, Names.FOLDER);
        return new NamingContext(names, key(name), environment);
    }

    @Override
    public void destroySubcontext(String name) throws NamingException {
        String key = writable(name);
        if (names.bindings.containsKey(key) && !children(key).isEmpty()) {
            throw new ContextNotEmptyException(key + " is not empty");
        }
        names.bindings.remove(key);
    }

    /** The key of a name that the app may change, in a context that exists. */
    private String writable(String name) throws NamingException {
        String key = key(name);
        if (key.isEmpty()) throw new InvalidNameException("the name is empty");
        if (key.startsWith("java:")) throw new OperationNotSupportedException("the context is read only: " + key);
        checkFolder(key.substring(0, Math.max(0, key.lastIndexOf('/'))));
        return key;
    }

    private void checkFolder(String key) throws NamingException {
        if (bound(key) != Names.FOLDER) throw new NotContextException(key + " is not a context");
    }

    private static boolean isWithin(String key, String folder) {
        return key.equals(folder) || key.startsWith(folder + "/");
    }

    /** By simple name. */
    private Map<String, Object> children(String key) throws NamingException {
        checkFolder(key);
        String prefix = key.isEmpty() || key.equals("java:") ? key : key + "/";
        Map<String, Object> children = new TreeMap<>();
        names.bindings.forEach((other, value) -> {
            boolean isChild = other.startsWith(prefix) && other.indexOf('/', prefix.length()) < 0;
            if (isChild && other.startsWith("java:") == key.startsWith("java:")) {
                children.put(other.substring(prefix.length()), value);
            }
        });
        return children;
    }

    @Override
    public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
        List<NameClassPair> pairs = new ArrayList<>();
        children(key(name)).forEach((child, value) -> pairs.add(new NameClassPair(child, className(value))));
        return new Listing<>(pairs.iterator());
    }

    private static String className(Object value) {
        if (value instanceof Resource resource) return resource.type;
        if (value instanceof Reference reference) return reference.getClassName();
        return (value == Names.FOLDER ? Context.class : value.getClass()).getName();
    }

    @Override
    public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
        List<Binding> bindings = new ArrayList<>();
        for (String child : children(key(name)).keySet()) bindings.add(new Binding(child, lookup(name + "/" + child)));
        return new Listing<>(bindings.iterator());
    }

    @Override
    public String getNameInNamespace() {
        return path;
    }

    @Override
    public Object addToEnvironment(String property, Object value) {
        return environment.put(property, value);
    }

    @Override
    public Object removeFromEnvironment(String property) {
        return environment.remove(property);
    }

    @Override
    public Hashtable<?, ?> getEnvironment() {
        return new Hashtable<>(environment);
    }

    /** The names belong to the app, and a view holds nothing else. */
    @Override
    public void close() {}

    @Override
    public Name parse(String name) throws InvalidNameException {
        return new CompositeName(name);
    }

    @Override
    public NameParser getNameParser(String name) {
        return this;
    }

    @Override
    public String composeName(String name, String prefix) {
        return prefix.isEmpty() ? name : prefix + "/" + name;
    }

    private static String text(Name name) {
        return String.join("/", Collections.list(name.getAll()));
    }

    @Override
    public Object lookup(Name name) throws NamingException {
        return lookup(text(name));
    }

    @Override
    public Object lookupLink(Name name) throws NamingException {
        return lookupLink(text(name));
    }

    @Override
    public void bind(Name name, Object value) throws NamingException {
        bind(text(name), value);
    }

    @Override
    public void rebind(Name name, Object value) throws NamingException {
        rebind(text(name), value);
    }

    @Override
    public void unbind(Name name) throws NamingException {
        unbind(text(name));
    }

    @Override
    public Context createSubcontext(Name name) throws NamingException {
        return createSubcontext(text(name));
    }

    @Override
    public void destroySubcontext(Name name) throws NamingException {
        destroySubcontext(text(name));
    }

    @Override
    public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
        return list(text(name));
    }

    @Override
    public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
        return listBindings(text(name));
    }

    @Override
    public void rename(Name oldName, Name newName) throws NamingException {
        rename(text(oldName), text(newName));
    }

    @Override
    public NameParser getNameParser(Name name) {
        return this;
    }

    @Override
    public Name composeName(Name name, Name prefix) throws InvalidNameException {
        return ((Name) prefix.clone()).addAll(name);
    }

    private record Listing<T>(Iterator<T> items) implements NamingEnumeration<T> {
        @Override
        public boolean hasMore() {
            return items.hasNext();
        }

        @Override
        public boolean hasMoreElements() {
            return hasMore();
        }

        @Override
        public T next() {
            return items.next();
        }

        @Override
        public T nextElement() {
            return next();
        }

        @Override
        public void close() {}
    }
}
