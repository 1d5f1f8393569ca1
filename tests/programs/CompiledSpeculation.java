import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.util.function.IntToLongFunction;

/** What compiled code assumed turns false while it runs, and the interpreter takes over with the right values. */
public class CompiledSpeculation {
    static final int CALLS = 20_000, LATE = CALLS - 50;

    public static class Base { public int get() { return 1; } }
    public static class Late extends Base { @Override public int get() { return 1000; } }
    static class Cell { byte small; long wide; double real; Object next; }

    static Base base = new Base();
    static Object escaped;
    static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(int.class, 1));
    static final MethodHandle INVOKER = SITE.dynamicInvoker();

    public static void main(String[] args) throws InterruptedException {
        awaitSwitchPoint();
        run("rare branch inside an expression", i -> i * 3L + (long) (i * 0.25 + inner(i, -i * 7L, 0.5f)) * (i ^ 5));
        run("override loaded during a call", i -> base.get() + loadLate(i) + base.get());
        run("removed objects", CompiledSpeculation::removed);
        Object[] things = {"text", new StringBuilder("builder"), 7, null};
        run("new receivers", i -> things[Math.max(0, i - LATE) % 4] instanceof CharSequence text ? text.length() : -1);
        run("covariant store", i -> store(i < LATE ? new Object[1] : new String[1], i % 2 == 0 ? "text" : things[2]));
        run("weak reference", CompiledSpeculation::weak);
        run("call site", CompiledSpeculation::callSite);
        run("boxes", i -> { Integer a = i % 300, b = i % 300; return a + b + (i % 300 < 128 && a != b ? 1_000_000 : 0); });
        run("many arguments", i -> many(i, i * 3L, 0.5f, "abc", i * 0.25, (byte) i, things, -i, i == LATE));
    }

    static void awaitSwitchPoint() throws InterruptedException {
        var point = new java.lang.invoke.SwitchPoint();
        Thread spinner = new Thread(() -> { while (!point.hasBeenInvalidated()) {} });
        spinner.start();
        spinner.join(200);
        java.lang.invoke.SwitchPoint.invalidateAll(new java.lang.invoke.SwitchPoint[] {point});
        spinner.join();
        System.out.println("switch point seen");
    }

    static void run(String name, IntToLongFunction function) {
        long sum = 0;
        for (int i = 0; i < CALLS; i++) sum = sum * 31 + function.applyAsLong(i);
        System.out.println(name + " " + sum);
    }

    static int inner(int i, long wide, float real) {
        return i == LATE ? (int) (wide * real) : 2;
    }

    static long many(int a, long b, float c, String d, double e, byte f, Object[] g, long h, boolean again) {
        return again ? many(a + 1, h, c * 3, d + d, e, f, g, b, false) : a + b * 3 + (long) (c * e) + d.length() + f + g.length - h;
    }

    static int loadLate(int i) {
        try {
            if (i == LATE) base = (Base) Class.forName("CompiledSpeculation$Late").getConstructor().newInstance();
            return 0;
        } catch (ReflectiveOperationException e) {
            throw new AssertionError(e);
        }
    }

    static long removed(int i) {
        Cell outer = new Cell(), inner = new Cell();
        long[] pair = {i, -1};
        outer.next = inner;
        inner.next = pair;
        inner.small = (byte) i;
        synchronized (outer) {
            synchronized (CompiledSpeculation.class) {
                outer.wide = i * 0x1_0000_0001L;
                inner.real = i / 3.0;
                if (i == LATE) {
                    escaped = outer;
                    System.gc();
                    ((long[]) ((Cell) ((Cell) escaped).next).next)[1] = Thread.holdsLock(escaped) ? 5 : 6;
                }
            }
        }
        return outer.wide + inner.small + (long) inner.real + pair[0] + pair[1] + (i > LATE && Thread.holdsLock(escaped) ? 1 : 0);
    }

    static long weak(int i) {
        var reference = new java.lang.ref.WeakReference<>(new int[1]);
        if (i % 4000 != 0) return 1;
        System.gc();
        return reference.get() == null ? 1 : 0;
    }

    static long store(Object[] array, Object value) {
        try {
            array[0] = value;
            return 1;
        } catch (ArrayStoreException e) {
            return e.getMessage().length();
        }
    }

    static long callSite(int i) {
        if (i == LATE) SITE.setTarget(MethodHandles.constant(int.class, 2).asType(MethodType.methodType(int.class)));
        try {
            return (int) INVOKER.invokeExact();
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }
}
