package handover;

import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionIdListener;
import jakarta.servlet.http.HttpSessionListener;
import java.io.Externalizable;
import java.io.IOException;
import java.io.ObjectInput;
import java.io.ObjectInputStream;
import java.io.ObjectOutput;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.Vector;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Runs the steps in its path, such as {@code /begin/add:tea/show}. A test makes new versions by editing this source. */
@WebServlet("/*")
@SuppressWarnings("serial") // The default versions are under test.
public class Basket extends HttpServlet {
    private static final List<byte[]> LEAKED = new ArrayList<>();
    private static volatile HttpSession kept;
    private static volatile boolean hangsAtStop;

    static class Order implements Serializable {
        final List<String> cart;

        Order(List<String> cart) {
            this.cart = cart;
        }

        // A method may go here.

        @Override
        public String toString() {
            return "order" + cart;
        }
    }

    static class Coupon extends Order {
        // A field may go here.

        Coupon(List<String> cart) {
            super(cart);
        }
    }

    static class Unreadable extends Order {
        Unreadable(List<String> cart) {
            super(cart);
        }

        private void readObject(ObjectInputStream in) {
            throw new IllegalStateException("not this version's");
        }
    }

    public static class Note implements Externalizable {
        private String text;

        // A method may go here.

        @Override
        public void writeExternal(ObjectOutput out) throws IOException {
            out.writeUTF("written");
        }

        @Override
        public void readExternal(ObjectInput in) throws IOException {
            text = in.readUTF();
        }

        @Override
        public String toString() {
            return text;
        }
    }

    /** Takes memory in the app's code while it is written, and waits if it is told to. */
    static class Greedy implements Serializable {
        transient boolean hangs;

        private void writeObject(ObjectOutputStream out) throws IOException {
            if (hangs) await("never");
            out.write(new byte[200_000]);
        }

        @Override
        public String toString() {
            return "greedy";
        }
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
        if (request.getParameter("events") != null) {
            response.setContentType("text/event-stream");
            response.flushBuffer();
        }
        for (String step : request.getPathInfo().substring(1).split("/")) {
            response.getWriter().print(run(step.split(":"), request));
        }
    }

    @SuppressWarnings("unchecked")
    private static String run(String[] step, HttpServletRequest request) throws IOException {
        HttpSession session = request.getSession(step[0].equals("begin"));
        List<String> cart = session == null ? null : (List<String>) session.getAttribute("cart");
        switch (step[0]) {
            case "version" -> {
                return "version-0";
            }
            case "show" -> {
                return session == null ? "none" : describe(session);
            }
            case "begin" -> session.setAttribute("cart", new Vector<String>());
            case "add" -> cart.add(step[1]);
            case "order" -> session.setAttribute("order", new Order(cart));
            case "coupon" -> session.setAttribute("coupon", new Coupon(cart));
            case "unreadable" -> session.setAttribute("unreadable", new Unreadable(cart));
            case "note" -> session.setAttribute("note", new Note());
            case "pause" -> pause(Long.parseLong(step[1]));
            case "units" -> {
                EnumSet<TimeUnit> units = EnumSet.noneOf(TimeUnit.class);
                session.setAttribute("left", new ArrayList<>(List.of(units)));
                session.setAttribute("right", new ArrayList<>(List.of(units)));
            }
            case "days" -> ((List<EnumSet<TimeUnit>>) session.getAttribute("left")).get(0).add(TimeUnit.DAYS);
            case "socket" -> session.setAttribute("socket", new Object());
            case "greedy" -> {
                Greedy greedy = new Greedy();
                greedy.hangs = step.length > 1;
                session.setAttribute("greedy", greedy);
            }
            case "pad" -> session.setAttribute("~pad", new byte[Integer.parseInt(step[1])]);
            case "timeout" -> session.setMaxInactiveInterval(Integer.parseInt(step[1]));
            case "rename" -> request.changeSessionId();
            case "end" -> session.invalidate();
            case "keep" -> kept = session;
            case "end-kept" -> kept.invalidate();
            case "hang-at-stop" -> hangsAtStop = true;
            case "exit" -> System.exit(0);
            case "wait" -> await(step[1]);
            case "leak" -> {
                while (true) LEAKED.add(new byte[20_000]);
            }
            default -> throw new IOException("no step " + step[0]);
        }
        return "";
    }

    private static String describe(HttpSession session) {
        Map<String, Object> all = new TreeMap<>();
        for (String name : Collections.list(session.getAttributeNames())) {
            if (!name.startsWith("~")) all.put(name, session.getAttribute(name));
        }
        return all.toString();
    }

    private static void pause(long millis) throws IOException {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException interrupted) {
            throw new IOException(interrupted);
        }
    }

    /** Waits until the base folder has a file of this name, whoever interrupts. */
    private static void await(String gate) {
        System.out.println("waiting for " + gate);
        while (!Files.exists(Path.of(System.getProperty("serval.base"), gate))) {
            Thread.interrupted();
            LockSupport.parkNanos(300_000_000);
        }
    }

    @Override
    public void destroy() {
        if (hangsAtStop) await("destroyed");
    }

    @WebListener
    public static class Events implements ServletContextListener, HttpSessionListener, HttpSessionIdListener {
        @Override
        public void contextInitialized(ServletContextEvent event) {
            String cookie = event.getServletContext().getInitParameter("cookie");
            if (cookie == null) return;
            event.getServletContext().getSessionCookieConfig().setName(cookie);
            event.getServletContext().getSessionCookieConfig().setPath("/" + cookie);
        }

        @Override
        public void sessionDestroyed(HttpSessionEvent event) {
            System.out.println("destroyed " + describe(event.getSession()));
        }

        @Override
        public void sessionIdChanged(HttpSessionEvent event, String old) {
            System.out.println("renamed from " + old);
        }
    }
}
