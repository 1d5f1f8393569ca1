import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.ref.WeakReference;
import java.util.concurrent.SynchronousQueue;
import java.util.function.IntUnaryOperator;

/** Code that has inlined the target of a call site keeps that alive only while it runs, even if the code stays on a stack. */
public class CompiledCallSites {
    static final MethodType TYPE = MethodType.methodType(int.class, int.class);
    static final MethodHandle IDENTITY = MethodHandles.identity(int.class);
    static final MutableCallSite SITE = new MutableCallSite(IDENTITY);
    static final MethodHandle INVOKER = SITE.dynamicInvoker();
    static final int LAST = 1;

    static final SynchronousQueue<Integer> ROUNDS = new SynchronousQueue<>();
    static final SynchronousQueue<Long> RESULTS = new SynchronousQueue<>();
    static MethodHandle replace;
    static boolean isReplacing;

    public static class Plugin implements IntUnaryOperator {
        final int[] table = {3, 5};

        @Override public int applyAsInt(int i) { return table[i & 1] + i; }
    }

    static class Isolated extends ClassLoader {
        Class<?> define(String name) throws Exception {
            try (var in = CompiledCallSites.class.getResourceAsStream(name + ".class")) {
                byte[] bytes = in.readAllBytes();
                return defineClass(name, bytes, 0, bytes.length);
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        replace = MethodHandles.lookup().findStatic(CompiledCallSites.class, "replace", TYPE.changeReturnType(void.class));
        Thread worker = new Thread(CompiledCallSites::work);
        worker.setDaemon(true);
        worker.start();
        for (int generation = 0; generation < 3; generation++) {
            WeakReference<ClassLoader> loader = install();
            long sum = 0;
            for (int batch = 0; batch < 30; batch++) sum += run(1000);
            isReplacing = true;
            sum += run(1000);
            isReplacing = false;
            for (int attempt = 0; attempt < 100 && !loader.refersTo(null); attempt++) {
                System.gc();
                Thread.sleep(attempt);
            }
            System.out.println(sum + (loader.refersTo(null) ? " unloaded " : " leaked ") + run(10));
        }
    }

    static WeakReference<ClassLoader> install() throws Exception {
        Isolated loader = new Isolated();
        Object plugin = loader.define("CompiledCallSites$Plugin").getConstructor().newInstance();
        MethodHandles.Lookup lookup = MethodHandles.lookup();
        MethodHandle apply = lookup.findVirtual(IntUnaryOperator.class, "applyAsInt", TYPE).bindTo(plugin);
        SITE.setTarget(MethodHandles.filterArguments(apply, 0, lookup.findStatic(CompiledCallSites.class, "before", TYPE)));
        return new WeakReference<>(loader);
    }

    /** In the last round, may take the running target from its site and collect before the rest of that target has run. */
    static int before(int i) {
        if (i % 8 == LAST) replaceIfAsked(i);
        return i;
    }

    /** A handle that is no constant is not inlined, so the rare path behind it leaves this frame compiled. */
    static void replaceIfAsked(int i) {
        try {
            replace.invokeExact(i);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    static void replace(int i) {
        if (isReplacing && i == LAST) {
            SITE.setTarget(IDENTITY);
            System.gc();
        }
    }

    static long run(int rounds) throws InterruptedException {
        ROUNDS.put(rounds);
        return RESULTS.take();
    }

    static int call(int i) throws Throwable {
        return (int) INVOKER.invokeExact(i);
    }

    static void work() {
        try {
            while (true) {
                long sum = 0;
                for (int i = ROUNDS.take(); i >= LAST; i--) sum += call(i);
                RESULTS.put(sum);
            }
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
