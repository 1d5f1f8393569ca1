import com.sun.management.GarbageCollectionNotificationInfo;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.ThreadInfo;
import java.util.Arrays;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReentrantLock;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanServer;
import javax.management.Notification;
import javax.management.NotificationEmitter;
import javax.management.ObjectName;
import javax.management.RuntimeMBeanException;
import javax.management.openmbean.CompositeData;

// options: -Xmx64m
public class ManagementBeans {
    static final class Outer {}

    static final class Inner {}

    static final Object outer = new Outer(), inner = new Inner();
    static final ReentrantLock lock = new ReentrantLock();
    static final CountDownLatch holding = new CountDownLatch(2);
    static byte[] kept;

    public static void main(String[] arguments) throws Exception {
        threads();
        memory();
        var runtime = ManagementFactory.getRuntimeMXBean();
        System.out.println(runtime.getInputArguments().contains("-Xmx64m") + " " + (runtime.getPid() == ProcessHandle.current().pid()));
        System.out.println(ManagementFactory.getClassLoadingMXBean().getLoadedClassCount() > 400);
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        for (ObjectName name : server.queryNames(new ObjectName("java.*:*"), null)) {
            for (MBeanAttributeInfo attribute : server.getMBeanInfo(name).getAttributes()) {
                try {
                    server.getAttribute(name, attribute.getName());
                } catch (RuntimeMBeanException e) {
                    if (!(e.getCause() instanceof UnsupportedOperationException)) {
                        throw e;
                    }
                }
            }
        }
        var diagnostic = ManagementFactory.getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class);
        System.out.println(diagnostic.getVMOption("MaxHeapSize").getValue());
    }

    static void threads() throws Exception {
        var bean = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
        System.out.println(bean.findDeadlockedThreads() == null);
        bean.setThreadContentionMonitoringEnabled(true);
        Thread first = start("first", ManagementBeans::monitorsThenLock), second = start("second", ManagementBeans::lockThenMonitor);
        while (!lock.hasQueuedThreads() || first.getState() != Thread.State.WAITING || second.getState() != Thread.State.BLOCKED
                || bean.findDeadlockedThreads() == null) {
            Thread.sleep(5);
        }
        System.out.println(bean.findMonitorDeadlockedThreads() == null);
        long[] ids = bean.findDeadlockedThreads();
        Arrays.sort(ids);
        for (ThreadInfo info : bean.getThreadInfo(ids, true, true)) {
            System.out.println(info.getThreadName() + " " + info.getThreadState() + " on " + info.getLockInfo().getClassName()
                    + " held by " + info.getLockOwnerName());
            Arrays.stream(info.getLockedMonitors())
                    .map(monitor -> monitor.getClassName() + " in " + monitor.getLockedStackFrame().getMethodName())
                    .sorted().forEach(System.out::println);
            System.out.println(info.getLockedSynchronizers().length + " synchronizers");
        }
        Thread.sleep(20);
        System.out.println(bean.getThreadInfo(first.getId()).getWaitedTime() > 0 && bean.getThreadInfo(second.getId()).getBlockedTime() > 0);
        System.out.println(bean.getThreadInfo(Long.MAX_VALUE) + " " + bean.getThreadCpuTime(Long.MAX_VALUE));
        System.out.println(bean.getThreadInfo(first.getId(), 2).getStackTrace().length);
        long before = bean.getCurrentThreadAllocatedBytes();
        kept = new byte[8 << 20];
        System.out.println((bean.getCurrentThreadAllocatedBytes() - before) >> 20);
        System.out.println(bean.getCurrentThreadCpuTime() > 0 && bean.getThreadCpuTime(first.getId()) > 0);
    }

    static void memory() throws Exception {
        BlockingQueue<Notification> collections = new LinkedBlockingQueue<>(), thresholds = new LinkedBlockingQueue<>();
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            System.out.println(collector.getName() + " " + Arrays.toString(collector.getMemoryPoolNames()));
            ((NotificationEmitter) collector).addNotificationListener((note, handback) -> collections.add(note), null, null);
        }
        var memory = ManagementFactory.getMemoryMXBean();
        ((NotificationEmitter) memory).addNotificationListener((note, handback) -> thresholds.add(note), null, null);
        MemoryPoolMXBean old = ManagementFactory.getMemoryPoolMXBeans().stream()
                .filter(pool -> pool.getName().equals("Tenured Gen")).findAny().orElseThrow();
        old.setCollectionUsageThreshold(4 << 20);
        memory.gc();
        GarbageCollectionNotificationInfo info;
        do {
            info = GarbageCollectionNotificationInfo.from((CompositeData) collections.take().getUserData());
        } while (!info.getGcCause().equals("System.gc()"));
        System.out.println(info.getGcName() + ", " + info.getGcAction());
        System.out.println(info.getGcInfo().getMemoryUsageAfterGc().get(old.getName()).getUsed() >= kept.length);
        System.out.println(info.getGcInfo().get("GcThreadCount") + " " + info.getGcInfo().getMemoryUsageAfterGc().containsKey("Metaspace"));
        System.out.println(thresholds.take().getType());
        System.out.println(memory.getHeapMemoryUsage().getUsed() >= kept.length && old.getPeakUsage().getUsed() >= kept.length);
    }

    static void monitorsThenLock() {
        synchronized (inner) {
            synchronized (outer) {
                meet();
            }
            nested();
        }
    }

    static synchronized void nested() {
        synchronized (outer) {
            lock.lock();
        }
    }

    static void lockThenMonitor() {
        lock.lock();
        meet();
        synchronized (inner) {
            System.out.println("not deadlocked");
        }
    }

    static void meet() {
        holding.countDown();
        while (holding.getCount() > 0) {
            Thread.yield();
        }
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
