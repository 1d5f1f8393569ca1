import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.List;

// options: -esa
public class HandleLookups {
    interface Greeter {
        default String greet() {
            return "default";
        }

        String name();
    }

    abstract static class Partial implements Greeter {}

    static final class Whole extends Partial {
        static long count = 5;
        int size;

        @Override
        public String greet() {
            return "whole";
        }

        @Override
        public String name() {
            return "name";
        }
    }

    interface Question {
        Object ask() throws Throwable;
    }

    public static void main(String[] arguments) throws Throwable {
        MethodHandles.Lookup lookup = MethodHandles.lookup(), inside = MethodHandles.privateLookupIn(Partial.class, lookup);
        var text = methodType(String.class);
        Whole whole = (Whole) lookup.findConstructor(Whole.class, methodType(void.class)).invokeExact();
        for (Class<?> named : List.of(Greeter.class, Partial.class, Whole.class)) {
            for (String name : List.of("greet", "name")) {
                MethodHandle handle = lookup.findVirtual(named, name, text);
                show(() -> lookup.revealDirect(handle) + " gives " + handle.invoke(whole));
            }
        }
        show(() -> inside.findSpecial(Greeter.class, "greet", text, Partial.class).invoke(whole));
        show(() -> lookup.findVirtual(Greeter.class, "toString", text).invoke(whole).equals(whole.toString()));
        show(() -> lookup.unreflect(List.class.getMethod("size")).invoke(new ArrayList<>(List.of(1, 2))));
        show(() -> lookup.unreflectGetter(Whole.class.getDeclaredField("count")).invoke());
        show(() -> lookup.findVirtual(Whole.class, "absent", text));
        show(() -> lookup.findStatic(Whole.class, "greet", text));
        show(() -> lookup.findGetter(Whole.class, "size", long.class));
        show(() -> lookup.findGetter(String.class, "hash", int.class));
        show(() -> MethodHandles.publicLookup().findVirtual(Object.class, "finalize", methodType(void.class)));
        VarHandle size = lookup.findVarHandle(Whole.class, "size", int.class);
        VarHandle count = lookup.findStaticVarHandle(Whole.class, "count", long.class);
        show(() -> size.compareAndSet(whole, 0, 4) + " " + whole.size + " " + count.getAndAdd(2L) + " " + Whole.count);
        MutableCallSite site = new MutableCallSite(methodType(int.class));
        MethodHandle invoker = site.dynamicInvoker();
        long sum = 0;
        for (int round = 0; round < 20_000; round++) {
            if (round % 5_000 == 0) {
                site.setTarget(MethodHandles.constant(int.class, round));
            }
            sum += (int) invoker.invokeExact();
        }
        System.out.println(sum);
        show(() -> HandleLookups.class.getDeclaredMethod("walk", int.class).invoke(null, 40));
    }

    static Object walk(int depth) {
        if (depth > 0) {
            return walk(depth - 1);
        }
        StackWalker walker = StackWalker.getInstance(StackWalker.Option.RETAIN_CLASS_REFERENCE);
        System.out.println(walker.getCallerClass());
        return walker.walk(frames -> frames.skip(39).map(frame -> frame.getMethodName() + frame.getMethodType()).toList());
    }

    static void show(Question question) {
        try {
            System.out.println(question.ask());
        } catch (Throwable e) {
            System.out.println(e.getClass().getName());
        }
    }
}
