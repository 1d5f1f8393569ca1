import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.lang.reflect.Array;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.IntSupplier;

// javac: -parameters
public class CoreReflection {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE_USE, ElementType.METHOD, ElementType.PARAMETER, ElementType.RECORD_COMPONENT})
    @interface Tag {
        long[] value() default {1L << 40, 2};
    }

    @Tag(3)
    record Pair<T extends Number>(@Tag(4) T left, List<@Tag(5) String> right) {}

    static class Base {
        String name() {
            return "base";
        }

        private String secret() {
            return "base's secret";
        }
    }

    static class Derived extends Base {
        Derived(byte unused) {}

        @Override
        String name() {
            return "derived";
        }

        String secret() {
            return "derived's secret";
        }
    }

    @Tag
    static <E extends Exception> double widen(@Tag(6) long whole, float part, char letter) throws E, java.io.IOException {
        if (letter == '!') {
            throw new java.io.IOException("asked to");
        }
        return whole + part + letter;
    }

    public static void main(String[] arguments) throws Exception {
        Method widen = CoreReflection.class.getDeclaredMethod("widen", long.class, float.class, char.class);
        show(widen::toGenericString, widen::getAnnotations, widen::getParameters, widen::getParameterAnnotations);
        show(() -> widen.invoke(null, (byte) 1, 2L, 'a'), () -> widen.invoke(null, 'b', 'c', '!'));
        show(() -> widen.invoke(null, 1.0, 2, 'a'), () -> widen.invoke(null, 1, 2, 3), () -> widen.invoke(null, 1, 2));
        show(() -> widen.invoke(null, true, 2, 'a'), () -> widen.invoke(null, null, 2, 'a'));
        Base derived = Derived.class.getDeclaredConstructor(byte.class).newInstance((byte) 0);
        Method name = Base.class.getDeclaredMethod("name"), secret = Base.class.getDeclaredMethod("secret");
        show(() -> name.invoke(derived), () -> secret.invoke(derived), () -> name.invoke("text"));
        for (var component : Pair.class.getRecordComponents()) {
            show(component::getAccessor, component::getAnnotatedType, component::getAnnotations, component::getGenericSignature);
        }
        class Local {}
        show(Pair.class::getAnnotations, Pair.class::toGenericString, Pair.class::getDeclaringClass, Local.class::getSimpleName);
        show(Local.class::getEnclosingMethod, Local.class::getDeclaringClass, int[].class::getDeclaredMethods);
        show(() -> Arrays.stream(CoreReflection.class.getDeclaredClasses()).map(Class::getName).sorted().toList());
        show(() -> Array.getDouble(new char[] {'a'}, 0), () -> Array.getInt(new long[1], 0), () -> Array.get(new short[1], 1));
        show(() -> Array.newInstance(int.class, 2, 1), () -> Array.newInstance(void.class, 1), () -> Array.getLength("text"));
        show(() -> Array.newInstance(String.class, 0, -2), () -> set(new long[1], 'a'), () -> set(new String[1], 1));
        Object proxy = Proxy.newProxyInstance(null, new Class<?>[] {IntSupplier.class}, (self, method, values) -> 7);
        show(() -> IntSupplier.class.getMethod("getAsInt").invoke(proxy));
    }

    static Object set(Object array, Object value) {
        Array.set(array, 0, value);
        return array;
    }

    static void show(Callable<?>... questions) {
        for (Callable<?> question : questions) {
            try {
                System.out.println(Arrays.deepToString(new Object[] {question.call()}));
            } catch (InvocationTargetException e) {
                System.out.println("threw " + e.getCause());
            } catch (Exception e) {
                System.out.println(e);
            }
        }
    }
}
