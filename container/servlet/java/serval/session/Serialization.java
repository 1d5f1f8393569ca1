package serval.session;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.ObjectStreamClass;
import java.lang.reflect.Proxy;

/** Turns one attribute into bytes and back. Whatever the app's classes throw on the way is an {@link IOException}. */
final class Serialization {
    private Serialization() {}

    static byte[] write(Object value) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(256);
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(value);
        } catch (IOException | RuntimeException | LinkageError | StackOverflowError failure) {
            throw new IOException(failure);
        }
        return bytes.toByteArray();
    }

    static Object read(byte[] bytes, Session session) throws IOException {
        try (ObjectInputStream in =
                new AppObjectStream(bytes, session.getServletContext().getClassLoader())) {
            return in.readObject();
        } catch (IOException | ClassNotFoundException | RuntimeException | LinkageError | StackOverflowError failure) {
            throw new IOException(failure);
        }
    }

    /** Finds classes in the app, and those that the app cannot see, such as {@link User}, in the container. */
    private static final class AppObjectStream extends ObjectInputStream {
        private final ClassLoader app;

        AppObjectStream(byte[] bytes, ClassLoader app) throws IOException {
            super(new ByteArrayInputStream(bytes));
            this.app = app;
        }

        @Override
        protected Class<?> resolveClass(ObjectStreamClass description) throws IOException, ClassNotFoundException {
            try {
                return Class.forName(description.getName(), false, app);
            } catch (ClassNotFoundException absent) {
                return super.resolveClass(description);
            }
        }

        @Override
        @SuppressWarnings("deprecation") // Deserialization needs the class without an instance.
        protected Class<?> resolveProxyClass(String[] names) throws ClassNotFoundException {
            Class<?>[] interfaces = new Class<?>[names.length];
            for (int i = 0; i < names.length; i++) interfaces[i] = Class.forName(names[i], false, app);
            return Proxy.getProxyClass(app, interfaces);
        }
    }
}
