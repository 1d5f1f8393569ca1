package serval.websocket;

import jakarta.websocket.DecodeException;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Session;
import jakarta.websocket.server.PathParam;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Parameter;
import serval.text.Scalars;

/** An annotated method of an endpoint, and what each of its parameters is given. */
final class Callback {
    private enum Source {
        SESSION,
        PATH,
        SUBJECT,
        IS_LAST
    }

    final Method method;
    /** The type of the parameter that takes the message, the reason or the like. Null if there is none. */
    final Class<?> subject;

    final boolean isPartial;
    private final Class<?>[] types;
    private final Source[] sources;
    private final String[] pathNames;

    /** @param expected the type of the subject, or null for a message, which may have any */
    Callback(Method method, Class<?> expected) throws DeploymentException {
        this.method = method;
        Parameter[] parameters = method.getParameters();
        types = method.getParameterTypes();
        sources = new Source[types.length];
        pathNames = new String[types.length];
        int found = -1;
        int flag = -1;
        for (int i = 0; i < types.length; i++) {
            PathParam path = parameters[i].getAnnotation(PathParam.class);
            if (path != null && Scalars.includes(types[i])) {
                sources[i] = Source.PATH;
                pathNames[i] = path.value();
            } else if (path == null && types[i] == Session.class) {
                sources[i] = Source.SESSION;
            } else if (path == null && expected == null && types[i] == boolean.class && flag < 0) {
                sources[flag = i] = Source.IS_LAST;
            } else if (path == null && found < 0 && (expected == null || types[i] == expected)) {
                sources[found = i] = Source.SUBJECT;
            } else {
                throw new DeploymentException("there is nothing to give parameter " + (i + 1) + " of " + method);
            }
        }
        isPartial = flag >= 0 && found >= 0;
        // A boolean that stands alone is the message.
        if (flag >= 0 && found < 0) sources[found = flag] = Source.SUBJECT;
        subject = found < 0 ? null : types[found];
        method.trySetAccessible();
    }

    /** Throws whatever the method throws. */
    Object call(Object endpoint, Session session, Object value, boolean last) throws DecodeException {
        Object[] arguments = new Object[types.length];
        for (int i = 0; i < types.length; i++) arguments[i] = argument(i, session, value, last);
        return invoke(endpoint, arguments);
    }

    /** For the methods that must run even though a path parameter is malformed. They get null or zero for it. */
    void callLeniently(Object endpoint, Session session, Object value) {
        Object[] arguments = new Object[types.length];
        for (int i = 0; i < types.length; i++) {
            try {
                arguments[i] = argument(i, session, value, true);
            } catch (DecodeException malformed) {
                arguments[i] = absent(types[i]);
            }
        }
        invoke(endpoint, arguments);
    }

    private Object argument(int index, Session session, Object value, boolean last) throws DecodeException {
        if (sources[index] != Source.PATH) {
            return sources[index] == Source.SESSION ? session : sources[index] == Source.SUBJECT ? value : last;
        }
        String text = session.getPathParameters().get(pathNames[index]);
        return text == null ? absent(types[index]) : Types.parse(text, types[index]);
    }

    private static Object absent(Class<?> type) {
        return Array.get(Array.newInstance(type, 1), 0);
    }

    private Object invoke(Object endpoint, Object[] arguments) {
        try {
            return method.invoke(endpoint, arguments);
        } catch (ReflectiveOperationException failure) {
            throw Callback.<RuntimeException>unchecked(
                    failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
    }

    /**
     * {@code Endpoint}'s methods declare no exception, but the error handler is to get the very one that was thrown.
     */
    @SuppressWarnings("unchecked")
    private static <T extends Throwable> T unchecked(Throwable failure) throws T {
        throw (T) failure;
    }
}
