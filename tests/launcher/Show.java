import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** Does what each argument says, and prints any that it does not know. */
public class Show {
    public static void main(String[] arguments) throws Exception {
        for (String argument : arguments) {
            String[] parts = argument.split("=", 2);
            System.out.println(switch (parts[0]) {
                case "property" -> System.getProperty(parts[1]);
                case "asserts" -> Class.forName(parts[1]).desiredAssertionStatus();
                case "loader" -> Class.forName(parts[1]).getClassLoader();
                case "open" -> Object.class.getModule().isOpen(parts[1], Show.class.getModule());
                case "heap" -> Runtime.getRuntime().maxMemory() >> 20;
                case "processors" -> Runtime.getRuntime().availableProcessors();
                case "allocate" -> new byte[Integer.parseInt(parts[1]) << 20].length >> 20;
                case "collect" -> collect();
                case "mapped" -> Files.readString(Path.of("/proc/self/maps")).contains(parts[1]);
                case "thread" -> Thread.getAllStackTraces().keySet().stream().anyMatch(it -> it.getName().startsWith(parts[1]));
                case "threads" -> park(Integer.parseInt(parts[1]));
                case "throw" -> throw new IllegalStateException(parts[1]);
                case "outlive" -> outlive(Thread.currentThread());
                default -> argument;
            });
        }
    }

    static boolean collect() {
        WeakReference<Object> reference = new WeakReference<>(new Object());
        System.gc();
        return reference.refersTo(null);
    }

    static int park(int threads) {
        for (int started = 0; started < threads; started++) {
            Thread thread = new Thread(LockSupport::park);
            thread.setDaemon(true);
            thread.start();
        }
        return threads;
    }

    static String outlive(Thread main) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        new Thread(() -> {
            try {
                main.join();
                System.out.println("after main");
            } catch (InterruptedException unexpected) {
                throw new AssertionError(unexpected);
            }
        }).start();
        return "started";
    }
}
