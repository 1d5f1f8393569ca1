package probe;

import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Serializable;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** Tells the tests which version of an app answers. They write the version into the class files. */
@WebServlet("/probe/*")
public class Probe extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final List<byte[]> BALLAST = new ArrayList<>();

    static final class Version {
        static String get() {
            return "version-0";
        }
    }

    /** Not loaded until a held request ends. */
    static final class Late {
        static String get() {
            return "version-0";
        }
    }

    static final class Marked {
        static int mark;

        @Override
        public String toString() {
            return "x".repeat(mark);
        }
    }

    static final class Reader implements LongSupplier {
        private final Marked marked = new Marked();

        @Override
        public long getAsLong() {
            Object any = marked;
            return any.toString().length();
        }
    }

    record Visits(int count) implements Serializable {}

    /** Does what the context parameters "gate", "fail" and "database" ask for. */
    @WebListener
    public static class Start implements ServletContextListener {
        private Connection connection;

        @Override
        public void contextInitialized(ServletContextEvent event) {
            ServletContext context = event.getServletContext();
            if (context.getInitParameter("gate") != null) {
                awaitFile(context.getInitParameter("gate"));
            }
            if (context.getInitParameter("fail") != null) {
                throw new IllegalStateException("cannot start", new IOException(context.getInitParameter("fail")));
            }
            if (context.getInitParameter("database") != null) {
                context.setAttribute("starts", countStart(context.getInitParameter("database")));
            }
        }

        private int countStart(String url) {
            try {
                Class.forName("org.h2.Driver");
                connection = DriverManager.getConnection(url);
                Statement statement = connection.createStatement();
                statement.execute("create table if not exists starts(n int); insert into starts values (1)");
                ResultSet count = statement.executeQuery("select count(*) from starts");
                count.next();
                return count.getInt(1);
            } catch (ClassNotFoundException | SQLException e) {
                throw new IllegalStateException(e);
            }
        }

        @Override
        public void contextDestroyed(ServletContextEvent event) {
            try {
                if (connection != null) {
                    connection.close();
                }
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        PrintWriter out = response.getWriter();
        String query = request.getQueryString();
        switch (request.getPathInfo()) {
            case "/version" -> out.print(Version.get());
            case "/held" -> {
                awaitFile(query);
                out.print(Late.get());
            }
            case "/visits" -> {
                HttpSession session = request.getSession();
                int count = session.getAttribute("visits") instanceof Visits visits ? visits.count() + 1 : 1;
                session.setAttribute("visits", new Visits(count));
                out.print(count);
            }
            case "/ballast" -> BALLAST.add(new byte[Integer.parseInt(query)]);
            case "/parameter" -> out.print(getServletContext().getInitParameter(query));
            case "/attribute" -> out.print(getServletContext().getAttribute(query));
            case "/loader" -> out.print(Version.class.getClassLoader().getName());
            case "/user" -> out.print(request.getRemoteUser());
            case "/overrun" -> overrun();
            case "/currency" -> out.print(java.util.Currency.getInstance("EUR"));
            case "/own" -> out.print(seesOwnStatic(request.getContextPath().length()));
            case "/slot" -> out.print(slot(query));
            case "/print" -> print();
            case "/exit" -> System.exit(3);
            case "/deadlock" -> deadlock();
            case "/litter" -> litter();
            case "/register" -> register();
            default -> response.sendError(404);
        }
    }

    private void print() {
        System.out.close();
        System.out.print("in two ");
        System.out.println("\u001b[1mpieces \u20ac");
        System.err.println("an error");
        java.util.logging.Logger.getLogger("shop.cart").log(java.util.logging.Level.WARNING, "{0} items\nleft", 3);
        getServletContext().log("from the context");
        java.util.concurrent.ForkJoinPool.commonPool().submit(() -> System.out.println("on a shared thread")).join();
        System.out.print("unfinished");
    }

    private static void awaitFile(String path) {
        while (!new java.io.File(path).exists()) {
            LockSupport.parkNanos(10_000_000);
        }
    }

    /** Is the first to use a class of the JDK, while it is being refused memory. */
    private static void overrun() {
        java.util.Currency.class.getMethods();
        Object[] chain = null;
        try {
            while (true) {
                chain = new Object[] {chain, new byte[200]};
            }
        } catch (OutOfMemoryError refused) {
            java.util.Currency.getInstance("EUR");
            java.lang.ref.Reference.reachabilityFence(chain);
        }
    }

    /** Hot enough for the JDK's method to inline the code of every app that calls it. */
    private static boolean seesOwnStatic(int mark) {
        Marked.mark = mark;
        Reader reader = new Reader();
        return java.util.stream.IntStream.range(0, 50_000).allMatch(i -> OptionalLong.empty().orElseGet(reader) == mark);
    }

    /** Puts an object into a library's field, or calls the one that is there. */
    private static Object slot(String action) throws IOException {
        try {
            java.lang.reflect.Field slot = Class.forName("shared.Registry").getField("slot");
            if (action.equals("fill")) {
                slot.set(null, new Reader());
            }
            return ((LongSupplier) slot.get(null)).getAsLong();
        } catch (AbstractMethodError unloaded) {
            return unloaded.getMessage();
        } catch (ReflectiveOperationException e) {
            throw new IOException(e);
        }
    }

    private static void deadlock() {
        Object[] locks = {new Object(), new Object()};
        java.util.concurrent.Phaser bothHoldOne = new java.util.concurrent.Phaser(2);
        for (int own : new int[] {0, 1}) {
            new Thread(() -> {
                synchronized (locks[own]) {
                    bothHoldOne.arriveAndAwaitAdvance();
                    synchronized (locks[1 - own]) {
                        throw new AssertionError("the other thread holds this lock for good");
                    }
                }
            }, "stuck-" + own).start();
        }
    }

    private void litter() {
        System.getProperties().put("probe", this);
        new Thread(() -> {
            while (true) {
                Thread.interrupted();
                LockSupport.park();
            }
        }, "stray").start();
    }

    private void register() {
        try {
            Object entries = Class.forName("shared.Registry").getField("ENTRIES").get(null);
            List.class.getMethod("add", Object.class).invoke(entries, new Version());
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }
}
