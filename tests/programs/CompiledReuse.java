import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.WeakReference;
import java.lang.reflect.Proxy;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;

/**
 * Loads the same class {@link Work} again and again, each time with one thing around it changed. Stored code of an earlier
 * loader must give what new code would.
 *
 * <p>A change that is named like {@code Base1} is a class that takes the place of {@code Base0}. Any other is a setting.
 */
public class CompiledReuse {
    static final String[] CHANGES = {
        "Callee1", "Base1", "Base2", "Leaf1", "Leaf2", "Leaf3", "Made1", "Counter1", "number", "text", "identity", "class",
        "length", "record", "handle", "lambda", "initializing", "seed",
    };
    static final int CALLS = 200;

    public static void main(String[] args) throws ReflectiveOperationException {
        List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
        run("first", loaders);
        run("same", loaders);
        for (String change : CHANGES) {
            run(change, loaders);
            run("back", loaders);
        }
        System.gc();
        System.out.println("still loaded: " + loaders.stream().filter(loader -> loader.get() != null).count());
    }

    static void run(String change, List<WeakReference<ClassLoader>> loaders) throws ReflectiveOperationException {
        ClassLoader loader = new Changing(change);
        loaders.add(new WeakReference<>(loader));
        Supplier<?> work = (Supplier<?>) loader.loadClass("CompiledReuse$Work").getConstructor().newInstance();
        Object sums = work.get();
        System.out.println(change + ": " + sums);
    }

    static class Changing extends ClassLoader {
        Changing(String change) { super(change, null); }

        @Override protected Class<?> findClass(String name) throws ClassNotFoundException {
            String usual = getName().replaceFirst("\\d$", "0");
            try (InputStream in = CompiledReuse.class.getResourceAsStream(name.replace(usual, getName()) + ".class")) {
                String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
                byte[] bytes = (name.endsWith(usual) ? text.replace(getName(), usual) : text).getBytes(StandardCharsets.ISO_8859_1);
                return defineClass(name, bytes, 0, bytes.length);
            } catch (IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static class Callee0 { static int of(int x) { return x + 1; } }
    static class Callee1 { static int of(int x) { return x + 2; } }

    static class Base0 {
        int shape() { return 1; }
        int kind() { return 2; }
    }

    /** Moves the fields of its subclasses. */
    static class Base1 {
        long padding = -1;
        int shape() { return 1; }
        int kind() { return 2; }
    }

    /** Moves the entries of their tables. */
    static class Base2 {
        int first() { return -1; }
        int shape() { return 1; }
        int kind() { return 2; }
    }

    interface Marker {}

    static class Middle extends Base0 {
        int value;
        int plain() { return 3; }
    }

    static class Round extends Base0 { @Override int shape() { return 10; } }
    static class Square extends Base0 { @Override int shape() { return 20; } }
    static class Flat extends Base0 { @Override int shape() { return 30; } }

    static class Leaf0 extends Middle {}
    static class Leaf1 extends Middle { @Override int plain() { return 4; } }
    static class Leaf2 extends Middle implements Marker {}
    static class Leaf3 extends Middle { @Override int kind() { return 5; } }

    /** Its own bytes never change. */
    static final class Twig extends Leaf0 {}

    static class Made0 { int last = 1; }
    static class Made1 { long before = -1; int last = 1; long after = -1; }

    static class Counter0 { static int count; }
    static class Counter1 { static int other = 7; static int count; }

    /** Its bytes never change, but its statics and their place do. */
    static class Tally extends Counter0 {}

    record Pair(int first, Object second) {}

    static class Settings {
        static final int NUMBER = is("number") ? 8 : 7;
        static final String TEXT = is("text") ? "longer" : "short";
        static final long SEED = Long.parseLong(is("seed") ? "7001002003004005" : "6001002003004005");
        static final Object ONE = new Object();
        static final Object OTHER = is("identity") ? ONE : new Object();
        static final Class<?> TYPE = is("class") ? Round.class : Middle.class;
        static final int[] ARRAY = new int[is("length") ? 2 : 5];
        static final Pair PAIR = is("record") ? new Pair(2, "") : new Pair(1, null);
        static final IntUnaryOperator LAMBDA = is("lambda") ? x -> x * 3 : x -> x * 2;
        static final MethodHandle HANDLE;

        static {
            try {
                String name = is("handle") ? "negateExact" : "incrementExact";
                HANDLE = MethodHandles.lookup().findStatic(Math.class, name, MethodType.methodType(int.class, int.class));
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }

        static boolean is(String change) {
            return Settings.class.getClassLoader().getName().equals(change);
        }
    }

    static class Late {
        static final long EARLY = Settings.is("initializing") ? Work.sum(Work::late) : 0;
        static final int VALUE = Integer.parseInt("9");
    }

    public static class Work implements Supplier<List<Long>> {
        static final Twig TWIG = new Twig();
        static Base0[] shapes = {new Round(), new Square(), new Flat(), new Middle()};
        static Middle[] middles = {new Middle(), new Leaf0(), new Twig()};
        static Object[] kept = new Object[2];
        static IntUnaryOperator proxy = (IntUnaryOperator) Proxy.newProxyInstance(
            Work.class.getClassLoader(), new Class<?>[] {IntUnaryOperator.class}, (self, method, arguments) -> Callee0.of((int) arguments[0]));

        @Override public List<Long> get() {
            long early = Late.EARLY;
            return List.of(
                sum(Work::callee), sum(Work::field), sum(Work::table), sum(Work::plain), sum(Work::selected), sum(Work::folded),
                sum(Work::tested), sum(Work::made), sum(Work::counted), sum(Work::number), sum(Work::text), sum(Work::identity),
                sum(Work::type), sum(Work::length), sum(Work::pair), sum(Work::handle), sum(Work::lambda), sum(Work::proxied),
                sum(Work::seed), sum(Work::late), early, sum(Work::leaving) + leaving(-1));
        }

        static long sum(IntUnaryOperator step) {
            long sum = 0;
            for (int i = 0; i < CALLS; i++) sum += step.applyAsInt(i);
            return sum;
        }

        static int callee(int i) { return Callee0.of(i); }
        static int field(int i) { middles[i % 3].value += i; return Callee0.of(middles[0].value); }
        static int table(int i) { return shapes[i & 3].shape(); }
        static int plain(int i) { return middles[i % 3].plain(); }
        static int selected(int i) { return TWIG.kind(); }
        static int folded(int i) { return (Object) TWIG instanceof Marker ? 1 : 0; }
        static int tested(int i) { return (middles[i % 3] instanceof Marker ? 1 : 0) + (middles[i % 3] instanceof Leaf0 ? 2 : 0); }
        static int made(int i) { kept[i & 1] = new Made0(); return kept[0] instanceof Made0 made ? made.last : 0; }
        static int counted(int i) { return Tally.count++; }
        static int number(int i) { return i * Settings.NUMBER; }
        static int text(int i) { return Settings.TEXT.length() + Settings.TEXT.charAt(0); }
        static int identity(int i) { return Settings.ONE == Settings.OTHER ? 1 : 0; }
        static int type(int i) { return Settings.TYPE.isInstance(middles[i % 3]) ? 1 : 0; }
        static int length(int i) { return Settings.ARRAY.length; }
        static int pair(int i) { return Settings.PAIR.first() + (Settings.PAIR.second() == null ? 0 : 10); }
        static int lambda(int i) { return Settings.LAMBDA.applyAsInt(i); }
        static int proxied(int i) { return proxy.applyAsInt(i); }
        static int seed(int i) { return (int) (Settings.SEED >>> i % 40); }
        static int late(int i) { return Late.VALUE; }

        static int handle(int i) {
            try {
                return (int) Settings.HANDLE.invokeExact(i);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }

        /** Deoptimizes with a removed object, a class and a constant in its frame. */
        static int leaving(int i) {
            Pair pair = new Pair(i, Settings.ONE);
            Class<?> type = Work.class;
            if (i >= 0) return pair.first();
            return (Object) pair instanceof Pair made && made.second() == Settings.ONE && type == Work.class ? 1 : 1_000_000;
        }
    }
}
