package serval.text;

import java.lang.invoke.MethodType;
import java.util.Set;

/** Strings, the primitive types and their boxes: the values that the Jakarta APIs convert from text by themselves. */
public final class Scalars {
    private static final Set<Class<?>> TYPES = Set.of(
            String.class,
            Character.class,
            Boolean.class,
            Byte.class,
            Short.class,
            Integer.class,
            Long.class,
            Float.class,
            Double.class);

    private Scalars() {}

    public static boolean includes(Class<?> type) {
        return TYPES.contains(boxed(type));
    }

    public static Class<?> boxed(Class<?> type) {
        return type.isPrimitive() ? MethodType.methodType(type).wrap().returnType() : type;
    }

    /** @throws IllegalArgumentException if the text is no such value */
    public static Object parse(String text, Class<?> scalar) {
        Class<?> type = boxed(scalar);
        if (type == String.class) return text;
        if (type == Character.class && text.length() == 1) return text.charAt(0);
        if (type == Boolean.class) return Boolean.valueOf(text);
        if (type == Byte.class) return Byte.valueOf(text);
        if (type == Short.class) return Short.valueOf(text);
        if (type == Integer.class) return Integer.valueOf(text);
        if (type == Long.class) return Long.valueOf(text);
        if (type == Float.class) return Float.valueOf(text);
        if (type == Double.class) return Double.valueOf(text);
        throw new IllegalArgumentException("\"" + text + "\" is no " + type.getName());
    }
}
