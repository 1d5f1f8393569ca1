import com.sun.management.HotSpotDiagnosticMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/** Holds objects in every way, then dumps its heap to the file that it is given, or else fills the heap. */
public class Sample {
    static class Base {
        boolean flag = true;
        long large = 0x0102030405060708L;
        String text = "base";
    }

    static class Values extends Base {
        static double ratio = 2.5;
        byte small = -2;
        char letter = 'x';
        short medium = -300;
        int number = 0x01020304;
        float fraction = 1.5f;
        String text = "Grüße €";
        char[] letters = {'a', 'b'};
        long[] many = LongStream.range(0, 100_000).toArray();
        Object[] slots = new Object[100_000];
    }

    static class InArray {}

    static class Soft {}

    static class Weak {}

    static class Local {}

    static class InClassValue {}

    static final Values VALUES = new Values();
    static final SoftReference<Soft> SOFT = new SoftReference<>(new Soft());
    static final WeakReference<Weak> WEAK = new WeakReference<>(new Weak());
    static final CountDownLatch WAITING = new CountDownLatch(1);
    static final ClassValue<Object> BY_CLASS = new ClassValue<>() {
        @Override
        protected Object computeValue(Class<?> type) {
            return new InClassValue();
        }
    };

    public static void main(String[] arguments) throws IOException, InterruptedException {
        VALUES.slots[99_999] = new InArray();
        BY_CLASS.get(Base.class);
        Thread keeper = new Thread(Sample::work, "keeper");
        keeper.setDaemon(true);
        keeper.start();
        WAITING.await();
        if (arguments.length == 0) {
            fill();
        } else {
            ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).dumpHeap(arguments[0], true);
        }
    }

    private static void work() {
        for (int round = 200_000; round >= 0; round--) keep(round);
    }

    private static void keep(int round) {
        Local local = new Local();
        pause(round);
        synchronized (local) {
            local.notifyAll();
        }
    }

    private static void pause(int round) {
        while (round == 0) {
            WAITING.countDown();
            LockSupport.park();
        }
    }

    private static void fill() {
        List<Object> all = new ArrayList<>();
        while (true) all.add(new int[10_000]);
    }
}
