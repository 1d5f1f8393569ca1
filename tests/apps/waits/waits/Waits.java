package waits;

import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/** Each path waits in another way, and answers "ok" if that went as it does on any thread. */
@WebServlet(urlPatterns = "/*", loadOnStartup = 1)
public class Waits extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final int LARGE = 8 << 20;
    private static final ThreadLocal<Object> MARK = new ThreadLocal<>();
    private static final ScheduledExecutorService LATER = Executors.newSingleThreadScheduledExecutor();
    private static final Semaphore PERMITS = new Semaphore(4);
    private static final Queue<Line> LINES = new ConcurrentLinkedQueue<>();
    private static final Queue<Line> CHANNELS = new ConcurrentLinkedQueue<>();
    private static final Object LOCK = new Object();
    private static int holders;

    /** Connected beforehand, as a pool's connections are. */
    private record Line(Socket near, Socket far) {}

    private interface Action {
        void run() throws Exception;
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        Thread thread = Thread.currentThread();
        Object mark = new Object();
        MARK.set(mark);
        try {
            synchronized (mark) {
                act(request.getPathInfo().substring(1));
                check(Thread.holdsLock(mark));
            }
        } catch (Exception failure) {
            throw new ServletException(failure);
        }
        check(Thread.currentThread() == thread && MARK.get() == mark && !thread.isInterrupted());
        response.getWriter().print("ok");
    }

    private static void act(String what) throws Exception {
        Thread thread = Thread.currentThread();
        switch (what) {
            case "connect" -> connect();
            case "sleep" -> repeat(() -> takesAtLeast(2, () -> Thread.sleep(2)));
            case "future" -> repeat(() -> check(later(() -> what).get() == what));
            case "echo" -> echo();
            case "permit" -> {
                PERMITS.acquire();
                Thread.yield();
                PERMITS.release();
            }
            case "monitor" -> {
                synchronized (LOCK) {
                    LOCK.wait(1);
                    check(++holders == 1);
                    Thread.yield();
                    holders--;
                }
            }
            case "interrupt" -> {
                later(() -> run(thread::interrupt));
                throwsAt(InterruptedException.class, () -> Thread.sleep(Long.MAX_VALUE));
            }
            case "spin" -> {
                Thread.sleep(1);
                AtomicBoolean isOver = new AtomicBoolean();
                later(() -> isOver.getAndSet(true));
                while (!isOver.get()) {
                    Thread.onSpinWait();
                }
            }
            case "collect" -> {
                Thread.sleep(1);
                System.gc();
            }
            case "overflow" -> throwsAt(StackOverflowError.class, () -> {
                Thread.sleep(1);
                descend(0);
            });
            case "clock" -> {
                Thread.sleep(1);
                long began = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
                while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - began < 100_000) {
                    Thread.onSpinWait();
                }
            }
            case "identity" -> {
                Path before = Files.readSymbolicLink(Path.of("/proc/thread-self"));
                Thread.sleep(1);
                check(before.equals(Files.readSymbolicLink(Path.of("/proc/thread-self"))));
            }
            case "channel" -> {
                Line line = CHANNELS.remove();
                later(() -> run(thread::interrupt));
                throwsAt(ClosedByInterruptException.class, () -> line.near.getChannel().read(ByteBuffer.allocate(1)));
                later(() -> run(line.far::close));
                check(Thread.interrupted());
            }
            case "large" -> {
                Line line = CHANNELS.remove();
                later(() -> run(new Thread(new FutureTask<>(() -> line.far.getInputStream().readNBytes(LARGE)))::start));
                check(line.near.getChannel().write(ByteBuffer.allocate(LARGE)) == LARGE);
            }
            case "forever" -> new CountDownLatch(1).await();
            case "unanswered" -> LINES.remove().near.getInputStream().read();
            default -> useSocket(what, LINES.remove());
        }
    }

    private static void useSocket(String what, Line line) throws Exception {
        InputStream input = line.near.getInputStream();
        switch (what) {
            case "timeout" -> {
                line.near.setSoTimeout(5);
                takesAtLeast(5, () -> throwsAt(SocketTimeoutException.class, input::read));
            }
            case "close" -> {
                later(() -> run(line.near::close));
                check(throwsAt(SocketException.class, input::read).equals("Socket closed"));
            }
            case "end" -> {
                later(() -> run(line.far::close));
                check(input.read(new byte[1]) == -1);
            }
            case "reset" -> {
                later(() -> run(() -> {
                    line.far.setSoLinger(true, 0);
                    line.far.close();
                }));
                check(throwsAt(SocketException.class, input::read).equals("Connection reset"));
                check(throwsAt(SocketException.class, () -> line.near.getOutputStream().write(1)).equals("Broken pipe"));
            }
            default -> throw new IllegalArgumentException(what);
        }
    }

    private static void echo() throws Exception {
        Line line = LINES.remove();
        repeat(() -> {
            line.near.getOutputStream().write(42);
            later(() -> run(() -> line.far.getOutputStream().write(line.far.getInputStream().read() + 1)));
            check(line.near.getInputStream().read() == 43);
        });
        LINES.add(line);
    }

    private static void connect() throws IOException {
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            while (LINES.size() < 60) {
                LINES.add(new Line(new Socket(listener.getInetAddress(), listener.getLocalPort()), listener.accept()));
            }
            while (CHANNELS.size() < 10) {
                CHANNELS.add(new Line(SocketChannel.open(listener.getLocalSocketAddress()).socket(), listener.accept()));
            }
        }
    }

    private static <T> Future<T> later(Callable<T> task) {
        return LATER.schedule(task, 2, TimeUnit.MILLISECONDS);
    }

    private static Void run(Action action) throws Exception {
        action.run();
        return null;
    }

    private static void repeat(Action action) throws Exception {
        for (int round = 0; round < 20; round++) {
            action.run();
        }
    }

    private static void takesAtLeast(int millis, Action action) throws Exception {
        long began = System.nanoTime();
        action.run();
        check(System.nanoTime() - began >= millis * 1_000_000L);
    }

    private static String throwsAt(Class<? extends Throwable> expected, Action action) throws Exception {
        try {
            action.run();
        } catch (Exception | StackOverflowError thrown) {
            if (expected.isInstance(thrown)) {
                return thrown.getMessage();
            }
            throw thrown;
        }
        throw new IllegalStateException("no " + expected);
    }

    private static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    private static void check(boolean condition) {
        if (!condition) {
            throw new IllegalStateException();
        }
    }
}
