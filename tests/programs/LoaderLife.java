import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntSupplier;

/** A class is its name and its loader, and a loader goes once nothing of it is reachable, however hot its code was. */
public class LoaderLife {
    public static class Plugin implements IntSupplier {
        static int calls;

        @Override
        public int getAsInt() {
            IntSupplier lambda = () -> ("call " + ++calls).length();
            return lambda.getAsInt();
        }

        @Override
        public int hashCode() {
            return calls & 7;
        }

        @Override
        public boolean equals(Object other) {
            return other == this;
        }
    }

    static class ChildFirst extends ClassLoader {
        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            if (!name.equals("LoaderLife$Plugin")) {
                return super.loadClass(name, resolve);
            }
            try (InputStream in = getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static IntSupplier load() throws ReflectiveOperationException {
        return (IntSupplier) Class.forName("LoaderLife$Plugin", true, new ChildFirst()).getConstructor().newInstance();
    }

    static long heat(IntSupplier plugin) {
        Map<Object, Object> shared = new HashMap<>();
        long sum = 0;
        for (int i = 0; i < 20_000; i++) {
            sum += plugin.getAsInt() + (shared.containsKey(plugin) ? 1 : 0);
        }
        return sum;
    }

    static boolean isCollected(WeakReference<?> loader) throws InterruptedException {
        for (int i = 0; i < 50 && loader.get() != null; i++) {
            System.gc();
            Thread.sleep(i);
        }
        return loader.get() == null;
    }

    public static void main(String[] arguments) throws Exception {
        IntSupplier kept = load();
        WeakReference<ClassLoader> keptLoader = new WeakReference<>(kept.getClass().getClassLoader());
        System.out.println("same class " + (kept instanceof Plugin));
        WeakReference<ClassLoader> last = null;
        for (int generation = 0; generation < 3; generation++) {
            IntSupplier plugin = load();
            System.out.println("sum " + heat(plugin));
            last = new WeakReference<>(plugin.getClass().getClassLoader());
        }
        System.out.println("unloaded " + isCollected(last));
        System.out.println("an instance keeps its loader " + (keptLoader.get() != null) + " " + kept.getAsInt());
    }
}
