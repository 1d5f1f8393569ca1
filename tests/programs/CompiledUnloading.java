import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.WeakReference;
import java.util.concurrent.SynchronousQueue;
import java.util.function.IntUnaryOperator;

/** Shared code that has inlined a plug-in's class does not keep it loaded, even while that code waits on a stack. */
public class CompiledUnloading {
    public static class Plugin implements IntUnaryOperator {
        static final int[] TABLE = {Plugin.class.getClassLoader().getName().length(), 5};

        @Override public int applyAsInt(int i) { return TABLE[i & 1] + i; }
    }

    static class Isolated extends ClassLoader {
        Isolated(String name) { super(name, null); }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            try (InputStream in = CompiledUnloading.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static final SynchronousQueue<Long> RESULTS = new SynchronousQueue<>();
    static final SynchronousQueue<Integer> ROUNDS = new SynchronousQueue<>();
    static volatile IntUnaryOperator current;

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(CompiledUnloading::work);
        worker.setDaemon(true);
        worker.start();
        for (int generation = 1; generation <= 4; generation++) {
            WeakReference<ClassLoader> loader = install("x".repeat(generation));
            long sum = 0;
            for (int batch = 0; batch < 40; batch++) {
                ROUNDS.put(1500);
                sum += RESULTS.take();
            }
            current = null;
            for (int attempt = 0; attempt < 100 && !loader.refersTo(null); attempt++) {
                System.gc();
                Thread.sleep(attempt);
            }
            System.out.println(sum + (loader.refersTo(null) ? " unloaded" : " leaked"));
        }
    }

    static WeakReference<ClassLoader> install(String name) throws ReflectiveOperationException {
        ClassLoader loader = new Isolated(name);
        current = (IntUnaryOperator) loader.loadClass("CompiledUnloading$Plugin").getConstructor().newInstance();
        return new WeakReference<>(loader);
    }

    static void work() {
        try {
            while (true) {
                long sum = 0;
                for (int i = ROUNDS.take(); i > 0; i--) sum += current.applyAsInt(i);
                RESULTS.put(sum);
            }
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }
}
