package serval.websocket;

import jakarta.websocket.DecodeException;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.TypeVariable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import serval.text.Scalars;

/** Questions about the types of messages. */
final class Types {
    private Types() {}

    /** The class that {@code type} gives the one type parameter of its supertype {@code generic}. */
    static Class<?> argument(Class<?> type, Class<?> generic) {
        Map<Type, Type> arguments = new HashMap<>();
        List<Type> waiting = new ArrayList<>(List.of(type));
        while (!waiting.isEmpty()) {
            Type next = waiting.remove(waiting.size() - 1);
            Class<?> raw = erase(next, arguments);
            if (!generic.isAssignableFrom(raw)) continue;
            if (next instanceof ParameterizedType given) {
                Type[] parameters = raw.getTypeParameters();
                for (int i = 0; i < parameters.length; i++) {
                    arguments.put(parameters[i], erase(given.getActualTypeArguments()[i], arguments));
                }
            }
            if (raw.getGenericSuperclass() != null) waiting.add(raw.getGenericSuperclass());
            waiting.addAll(List.of(raw.getGenericInterfaces()));
        }
        return erase(generic.getTypeParameters()[0], arguments);
    }

    private static Class<?> erase(Type type, Map<Type, Type> arguments) {
        if (type instanceof ParameterizedType given) return (Class<?>) given.getRawType();
        if (type instanceof GenericArrayType array) {
            return erase(array.getGenericComponentType(), arguments).arrayType();
        }
        if (type instanceof TypeVariable<?> variable) {
            return erase(arguments.getOrDefault(variable, variable.getBounds()[0]), arguments);
        }
        return (Class<?>) type;
    }

    /** The default decoder, for messages and path parameters. */
    static Object parse(String text, Class<?> type) throws DecodeException {
        try {
            return Scalars.parse(text, type);
        } catch (IllegalArgumentException malformed) {
            throw new DecodeException(text, "the text is no " + type.getSimpleName(), malformed);
        }
    }
}
