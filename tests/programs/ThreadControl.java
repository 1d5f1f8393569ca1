import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Looking at, interrupting and stopping another thread. */
@SuppressWarnings({"deprecation", "removal"})
public class ThreadControl {
    static volatile long spins;

    static void await(Thread thread, Thread.State state) {
        while (thread.getState() != state) {
            Thread.yield();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread main = Thread.currentThread();
        System.out.println(main + " " + main.getId() + " " + main.getThreadGroup().getParent().getName());

        var sleeper = new Thread(() -> {
            try {
                Thread.sleep(Long.MAX_VALUE);
            } catch (InterruptedException interrupted) {
                System.out.println(interrupted + " " + Thread.interrupted());
            }
        });
        sleeper.start();
        await(sleeper, Thread.State.TIMED_WAITING);
        for (StackTraceElement frame : Thread.getAllStackTraces().get(sleeper)) {
            System.out.println(frame.getModuleName() + " " + frame.getMethodName() + " " + frame.isNativeMethod());
        }
        sleeper.interrupt();
        sleeper.join();
        System.out.println(sleeper.getStackTrace().length + " " + sleeper.getState());

        var spinning = new CountDownLatch(1);
        var spinner = new Thread(() -> {
            try {
                spinning.countDown();
                while (true) {
                    spins++;
                }
            } catch (ThreadDeath death) {
                System.out.println("stopped");
            }
        });
        spinner.start();
        spinning.await();
        spinner.suspend();
        long seen = spins;
        System.gc();
        Thread.sleep(5);
        System.out.println("suspended " + (spins == seen));
        spinner.resume();
        while (spins == seen) {
            Thread.yield();
        }
        spinner.stop();
        spinner.join();

        var stillborn = new Thread(() -> System.out.println("ran after stop"));
        stillborn.stop();
        stillborn.start();
        stillborn.join();

        LockSupport.parkUntil(Long.MIN_VALUE);
        LockSupport.parkUntil(System.currentTimeMillis() + 1);
        try {
            Thread.sleep(-1);
        } catch (IllegalArgumentException negative) {
            System.out.println(negative.getMessage());
        }
    }
}
