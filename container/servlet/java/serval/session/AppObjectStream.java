package serval.session;

import java.io.EOFException;
import java.io.Externalizable;
import java.io.IOException;
import java.io.InputStream;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.io.ObjectStreamField;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.HashSet;
import java.util.Set;

/** Reads what another version of the app has written. */
final class AppObjectStream extends ObjectInputStream {
    private final ClassLoader app;

    AppObjectStream(InputStream source, Session session) throws IOException {
        super(source);
        app = session.getServletContext().getClassLoader();
    }

    @Override
    protected Class<?> resolveClass(ObjectStreamClass written) throws IOException, ClassNotFoundException {
        Class<?> type = find(written);
        ObjectStreamClass present = ObjectStreamClass.lookup(type);
        if (present == null || type.isArray() || type.isRecord()) return type;
        if (present.getSerialVersionUID() == written.getSerialVersionUID()) return type;
        // Unlike an InvalidClassException, this one leaves the rest of the stream readable.
        if (choosesItsVersion(type)) throw changed(type, "serialVersionUID");
        if (!hasSameFields(present, written)) throw changed(type, "fields");
        // The default version covers the methods too, which have no part in the bytes.
        try {
            Field version = ObjectStreamClass.class.getDeclaredField("suid");
            version.setAccessible(true);
            version.set(written, present.getSerialVersionUID());
        } catch (ReflectiveOperationException failure) {
            throw new IOException(failure);
        }
        return type;
    }

    /** Classes that the app cannot see, such as {@link User}, are the container's. */
    private Class<?> find(ObjectStreamClass written) throws IOException, ClassNotFoundException {
        try {
            return Class.forName(written.getName(), false, app);
        } catch (ClassNotFoundException absent) {
            return super.resolveClass(written);
        }
    }

    private static boolean choosesItsVersion(Class<?> type) {
        try {
            int modifiers = type.getDeclaredField("serialVersionUID").getModifiers();
            return Modifier.isStatic(modifiers) && Modifier.isFinal(modifiers);
        } catch (NoSuchFieldException none) {
            return false;
        }
    }

    private boolean hasSameFields(ObjectStreamClass present, ObjectStreamClass written) throws IOException {
        Class<?> type = present.forClass();
        if (!Externalizable.class.isAssignableFrom(type)) return fieldsOf(present).equals(fieldsOf(written));
        try {
            return readInt() == AppObjectOutput.hashOfFields(type);
        } catch (EOFException notAnnotated) {
            return false;
        }
    }

    private static Set<String> fieldsOf(ObjectStreamClass description) {
        Set<String> fields = new HashSet<>();
        for (ObjectStreamField field : description.getFields()) fields.add(field.toString());
        return fields;
    }

    private static ClassNotFoundException changed(Class<?> type, String what) {
        return new ClassNotFoundException(type.getName() + " has changed its " + what);
    }

    @Override
    @SuppressWarnings("deprecation") // Deserialization needs the class without an instance.
    protected Class<?> resolveProxyClass(String[] names) throws ClassNotFoundException {
        Class<?>[] interfaces = new Class<?>[names.length];
        for (int i = 0; i < names.length; i++) interfaces[i] = Class.forName(names[i], false, app);
        return Proxy.getProxyClass(app, interfaces);
    }
}
