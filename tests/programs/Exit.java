// exit: 3

/** System.exit runs shutdown hooks, ends other threads, and sets the exit status. */
public class Exit {
    public static void main(String[] arguments) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        new Thread(() -> {
            while (true) {
                java.util.concurrent.locks.LockSupport.park();
            }
        }).start();
        System.out.println("main");
        System.exit(3);
    }
}
