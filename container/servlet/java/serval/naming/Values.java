package serval.naming;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.HashMap;
import java.util.Map;
import serval.text.Scalars;

/** Turns the text of descriptors into values, and into properties of beans. */
final class Values {
    private Values() {}

    /** Whether an environment entry can have the type. */
    static boolean isSimple(Class<?> type) {
        return Scalars.includes(type) || type.isEnum() || type == Class.class;
    }

    /** Beyond the simple types, takes any with a constructor from a string, such as {@code URL}. */
    static Object parse(String text, Class<?> type, ClassLoader loader) throws ReflectiveOperationException {
        if (type.isInstance(text)) return text;
        if (Scalars.includes(type)) return Scalars.parse(text, type);
        if (type == Class.class) return Class.forName(text, false, loader);
        if (!type.isEnum()) return type.getConstructor(String.class).newInstance(text);
        for (Object constant : type.getEnumConstants()) {
            if (((Enum<?>) constant).name().equals(text)) return constant;
        }
        throw new IllegalArgumentException(type.getName() + " has no constant " + text);
    }

    /** A new bean with the properties set. */
    static Object bean(Class<?> type, Map<String, String> properties, ClassLoader loader)
            throws ReflectiveOperationException {
        Object bean = type.getConstructor().newInstance();
        Map<String, String> aliases = forcedSetters(properties.getOrDefault("forceString", ""));
        for (Map.Entry<String, String> property : properties.entrySet()) {
            String name = property.getKey();
            if (name.equals("forceString")) continue;
            Method setter =
                    aliases.containsKey(name) ? type.getMethod(aliases.get(name), String.class) : setter(type, name);
            if (setter == null) throw new IllegalArgumentException(type.getName() + " has no property " + name);
            try {
                setter.invoke(bean, parse(property.getValue(), setter.getParameterTypes()[0], loader));
            } catch (IllegalArgumentException malformed) {
                throw new IllegalArgumentException(name + ": " + malformed.getMessage());
            }
        }
        return bean;
    }

    /**
     * From {@code name=method} pairs. A name alone asks for the setter that takes a string, which is preferred anyway.
     */
    private static Map<String, String> forcedSetters(String list) {
        Map<String, String> setters = new HashMap<>();
        for (String item : list.split(",")) {
            String[] halves = item.split("=");
            if (halves.length == 2) setters.put(halves[0].strip(), halves[1].strip());
        }
        return setters;
    }

    /** Null if there is none. Of several, the one that takes a string, or else a simple type. */
    static Method setter(Class<?> type, String property) {
        Method found = null;
        for (Method method : type.getMethods()) {
            if (method.getParameterCount() != 1
                    || Modifier.isStatic(method.getModifiers())
                    || !method.getName().equalsIgnoreCase("set" + property)) continue;
            Class<?> parameter = method.getParameterTypes()[0];
            if (parameter == String.class) return method;
            if (found == null || isSimple(parameter)) found = method;
        }
        return found;
    }
}
