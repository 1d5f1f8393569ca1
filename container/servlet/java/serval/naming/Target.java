package serval.naming;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** A field, or a setter, that is injected into. */
record Target(AccessibleObject member, String property, Class<?> type) {
    static Target of(Field field) {
        return new Target(field, field.getName(), field.getType());
    }

    /** Null unless the method is a setter. */
    static Target of(Method method) {
        String name = method.getName();
        if (name.length() < 4 || !name.startsWith("set") || method.getParameterCount() != 1 || method.isBridge()) {
            return null;
        }
        boolean isAcronym = name.length() > 4 && Character.isUpperCase(name.charAt(4));
        return new Target(
                method,
                isAcronym ? name.substring(3) : Character.toLowerCase(name.charAt(3)) + name.substring(4),
                method.getParameterTypes()[0]);
    }

    /** The setter of the property that the class declares, or else its field. */
    static Target named(Class<?> owner, String property) throws NoSuchFieldException {
        for (Method method : owner.getDeclaredMethods()) {
            Target setter = of(method);
            if (setter != null && setter.property.equals(property)) return setter;
        }
        return of(owner.getDeclaredField(property));
    }

    void set(Object component, Object value) throws ReflectiveOperationException {
        member.setAccessible(true);
        if (member instanceof Field field) field.set(component, value);
        else ((Method) member).invoke(component, value);
    }
}
