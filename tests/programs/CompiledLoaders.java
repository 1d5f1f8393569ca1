import java.io.IOException;
import java.io.InputStream;
import java.util.function.IntSupplier;

/** Two loaders define the same bytes, and code that inlines both copies keeps their classes apart. */
public class CompiledLoaders {
    public static final class Part {
        static final int ID = Part.class.getClassLoader().getName().length();

        int id() { return ID; }
    }

    public static class Whole implements IntSupplier {
        Part part = new Part();

        @Override public int getAsInt() {
            Object held = part;
            return held.getClass().getClassLoader().getName().length() * 10 + part.id();
        }
    }

    static class Isolated extends ClassLoader {
        Isolated(String name) { super(name, null); }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            try (InputStream in = CompiledLoaders.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    public static void main(String[] args) throws ReflectiveOperationException {
        IntSupplier[] copies = {load("a"), load("bb")};
        long[] sums = new long[2];
        for (int i = 0; i < 200_000; i++) sums[i & 1] += ask(copies[i & 1]);
        System.out.println(sums[0] + " " + sums[1]);
    }

    static int ask(IntSupplier copy) {
        return copy.getAsInt();
    }

    static IntSupplier load(String name) throws ReflectiveOperationException {
        return (IntSupplier) new Isolated(name).loadClass("CompiledLoaders$Whole").getConstructor().newInstance();
    }
}
