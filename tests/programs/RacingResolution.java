import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/** Of two threads that resolve one reference, the first to finish decides for both, whether it fails or not. */
public class RacingResolution extends ClassLoader {
    public static class Wanted {}

    public static class User implements Supplier<String> {
        @Override
        public String get() {
            try {
                return Wanted.class.getName();
            } catch (LinkageError failed) {
                return failed.getClass().getName();
            }
        }
    }

    static {
        registerAsParallelCapable();
    }

    final Thread slow = Thread.currentThread();
    boolean slowFails;
    Supplier<?> user;

    @Override
    protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
        if (name.endsWith("$Wanted")) {
            boolean isSlow = Thread.currentThread() == slow;
            if (isSlow) {
                System.out.println("first: " + CompletableFuture.supplyAsync(user).join());
            }
            if (isSlow == slowFails) {
                throw new ClassNotFoundException(name);
            }
        }
        return super.loadClass(name, resolve);
    }

    void race() throws IOException, ReflectiveOperationException {
        try (var in = getResourceAsStream("RacingResolution$User.class")) {
            byte[] bytes = in.readAllBytes();
            user = (Supplier<?>) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
        System.out.println("second: " + user.get());
    }

    public static void main(String[] arguments) throws Exception {
        for (boolean slowFails : new boolean[] {true, false}) {
            var loader = new RacingResolution();
            loader.slowFails = slowFails;
            loader.race();
        }
    }
}
