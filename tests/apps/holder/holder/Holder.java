package holder;

import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.StandardProtocolFamily;
import java.net.URL;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;
import javax.management.ObjectName;

/**
 * Takes what the context parameter "take" names, keeps quiet if it cannot, and tells whether it has it. The parameter's
 * words are the habit ("tidy", "untidy", "waiting" or "lazy"), the kind, and the port, path or name.
 */
@WebServlet("/holds")
public class Holder extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final AutoCloseable NEVER_RELEASED = () -> {};

    private static String[] words;
    private static volatile AutoCloseable held;
    private static boolean hasTried;

    public interface GaugeMBean {}

    public static class Gauge implements GaugeMBean {}

    @WebListener
    public static class Start implements ServletContextListener {
        @Override
        public void contextInitialized(ServletContextEvent event) {
            ServletContext context = event.getServletContext();
            words = context.getInitParameter("take").split(" ", 3);
            if (!words[0].equals("lazy")) tryToTake();
            while (words[0].equals("waiting") && held == null) {
                LockSupport.parkNanos(50_000_000);
                if (Thread.interrupted()) return;
                tryToTake();
            }
        }

        @Override
        public void contextDestroyed(ServletContextEvent event) {
            try {
                if (held != null && !words[0].equals("untidy")) held.close();
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }
    }

    @Override
    protected synchronized void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        if (!hasTried) tryToTake();
        response.getWriter().print(held != null);
    }

    private static void tryToTake() {
        hasTried = true;
        try {
            held = take(words[1], words[2]);
        } catch (Exception | Error taken) {
            held = null;
        }
    }

    private static AutoCloseable take(String kind, String what) throws Exception {
        switch (kind) {
            case "port":
                return new ServerSocket(Integer.parseInt(what), 1, InetAddress.getLoopbackAddress());
            case "socket":
                ServerSocketChannel channel = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
                channel.bind(UnixDomainSocketAddress.of(what));
                return () -> {
                    channel.close();
                    Files.delete(Path.of(what));
                };
            case "lock":
                return new RandomAccessFile(what, "rw").getChannel().lock().channel();
            case "mbean":
                ObjectName name = new ObjectName(what);
                ManagementFactory.getPlatformMBeanServer().registerMBean(new Gauge(), name);
                return () -> ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
            case "library":
                System.load(what);
                return NEVER_RELEASED;
            case "factory":
                URL.setURLStreamHandlerFactory(protocol -> null);
                return NEVER_RELEASED;
            default:
                throw new IllegalArgumentException(kind);
        }
    }
}
