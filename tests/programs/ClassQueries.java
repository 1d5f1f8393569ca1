// options: -Djava.vm.specification.version=5 -esa -ea:ClassQueries$Checked

import java.io.Serializable;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/** What Class and ClassLoader ask of the VM. */
public class ClassQueries {
    protected static final class Checked implements Serializable {
        private static final long serialVersionUID = 1;
    }

    sealed interface Shape permits Circle, Square {}

    record Circle() implements Shape {}

    private static final class Square implements Shape {}

    static final class Definer extends ClassLoader {
        Class<?> define(String name, ByteBuffer bytes) {
            return defineClass(name, bytes, null);
        }

        Class<?> loaded(String name) {
            return findLoadedClass(name);
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (Class<?> type : List.of(Checked.class, Shape.class, Circle.class, Square[][].class, int.class, void.class)) {
            System.out.println(type.getName() + ": " + Modifier.toString(type.getModifiers()) + ", " + type.getSuperclass()
                    + ", " + Arrays.toString(type.getInterfaces()) + ", " + type.getNestHost() + ", "
                    + Arrays.toString(type.getPermittedSubclasses()) + ", " + type.isRecord() + ", "
                    + type.desiredAssertionStatus());
        }
        System.out.println(Arrays.stream(Circle.class.getNestMembers()).map(Class::getName).sorted().toList());
        for (String name : List.of("[[I", "[Ljava.lang.String;", "java/lang/String", "int", "", "[V", "[Lno.Such;",
                "Ljava.lang.String;", "[java.lang.String", "java.sql.Date")) {
            try {
                System.out.println(Class.forName(name, false, null));
            } catch (ClassNotFoundException missing) {
                System.out.println("no class " + missing.getMessage());
            }
        }
        System.out.println(java.sql.Date.class.getModule() + " " + int[].class.getModule() + " "
                + java.util.logging.Level.class.getModule() + " " + String.class.getPackage());

        byte[] bytes;
        try (var in = ClassQueries.class.getResourceAsStream("ClassQueries$Checked.class")) {
            bytes = in.readAllBytes();
        }
        var definer = new Definer();
        System.out.println(definer.loaded(Checked.class.getName()));
        Class<?> copy = definer.define(null, ByteBuffer.allocateDirect(bytes.length + 3).position(3).put(bytes).position(3));
        System.out.println((copy != Checked.class) + " " + (definer.loaded(copy.getName()) == copy));
        try {
            definer.define(null, ByteBuffer.wrap(bytes));
        } catch (LinkageError duplicate) {
            System.out.println(duplicate.getMessage().replaceAll("@\\w+", "@"));
        }
        System.out.println(System.getProperty("java.vm.specification.version"));
        Class<?> hidden = MethodHandles.lookup()
                .defineHiddenClass(bytes, true, MethodHandles.Lookup.ClassOption.NESTMATE).lookupClass();
        System.out.println(hidden.isHidden() + " " + hidden.getNestHost() + " " + hidden.getName().replaceAll("/.*", "/"));
    }
}
