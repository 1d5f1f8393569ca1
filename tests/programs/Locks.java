import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/** Monitors under contention, with waits, interrupts and collections that move the locked objects. */
public class Locks {
    interface Work { void run() throws InterruptedException; }

    static int count;
    static volatile Object garbage;

    static Thread start(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (InterruptedException e) {
                System.out.println("interrupted, flag " + Thread.currentThread().isInterrupted());
            }
        });
        thread.start();
        return thread;
    }

    static void together(int threads, Work work) throws InterruptedException {
        List<Thread> started = new ArrayList<>();
        while (started.size() < threads) {
            started.add(start(work));
        }
        for (Thread thread : started) {
            thread.join();
        }
    }

    static synchronized void fail() {
        throw new IllegalStateException();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object outer = new Object();
        Object inner = new Object();
        together(6, () -> {
            for (int i = 0; i < 20_000; i++) {
                synchronized (outer) {
                    synchronized (inner) {
                        synchronized (outer) {
                            count++;
                            garbage = new int[4];
                        }
                    }
                }
            }
        });
        System.out.println("count " + count);

        ArrayDeque<Integer> queue = new ArrayDeque<>();
        int[] sum = {0};
        Thread producer = start(() -> {
            for (int i = 0; i < 4_000; i++) {
                synchronized (queue) {
                    queue.add(i);
                    queue.notify();
                }
            }
        });
        together(4, () -> {
            for (int i = 0; i < 1_000; i++) {
                synchronized (queue) {
                    while (queue.isEmpty()) {
                        queue.wait();
                    }
                    sum[0] += queue.remove();
                }
            }
        });
        producer.join();
        System.out.println("sum " + sum[0]);

        Thread waiter = start(() -> {
            synchronized (outer) {
                synchronized (outer) {
                    outer.wait();
                }
            }
        });
        while (waiter.getState() != Thread.State.WAITING) {
            Thread.yield();
        }
        synchronized (outer) {
            waiter.interrupt();
            while (waiter.getState() != Thread.State.BLOCKED) {
                Thread.yield();
            }
        }
        waiter.join();

        try {
            fail();
        } catch (IllegalStateException e) {
            System.out.println("held " + Thread.holdsLock(Locks.class));
        }
        try {
            outer.notify();
        } catch (IllegalMonitorStateException e) {
            System.out.println(e.getMessage());
        }
    }
}
