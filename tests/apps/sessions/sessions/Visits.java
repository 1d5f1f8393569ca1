package sessions;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionActivationListener;
import jakarta.servlet.http.HttpSessionBindingEvent;
import jakarta.servlet.http.HttpSessionBindingListener;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.servlet.http.HttpSessionListener;
import jakarta.websocket.OnMessage;
import jakarta.websocket.server.ServerEndpoint;
import java.io.IOException;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Semaphore;

/** Runs the steps in its path, such as {@code /do/set:a:1/show}, on the request's session. */
@WebServlet(urlPatterns = {"/do/*", "/private/*"}, asyncSupported = true)
public class Visits extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Semaphore WAITING = new Semaphore(0);
    private static final Semaphore RELEASED = new Semaphore(0);
    private static volatile HttpSession kept;

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
        boolean catches = request.getParameter("catch") != null;
        try {
            for (String step : request.getPathInfo().substring(1).split("/")) run(step.split(":"), request, response);
        } catch (RuntimeException failure) {
            if (!catches) throw new IOException("wrapped", failure);
            response.getWriter().print("caught " + failure.getMessage());
        }
    }

    private static void run(String[] step, HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        switch (step[0]) {
            case "plain" -> response.getWriter().print(response.encodeURL("plain"));
            case "user" -> response.getWriter().print(request.getMethod() + " " + request.getRemoteUser());
            case "show" -> response.getWriter().print(describe(request.getSession(false)));
            case "set" -> request.getSession().setAttribute(step[1], step[2]);
            case "remove" -> request.getSession().removeAttribute(step[1]);
            case "list" -> request.getSession().setAttribute("list", new ArrayList<>());
            case "add" -> add(request.getSession(), step[1]);
            case "spoil" -> add(request.getSession(), new Object());
            case "object" -> request.getSession().setAttribute("object", new Object());
            case "map" -> request.getSession().setAttribute("map", new HashMap<>(1000));
            case "get" -> request.getSession().getAttribute(step[1]);
            case "ticket" -> request.getSession().setAttribute("ticket", new Ticket(step[1]));
            case "sleeper" -> request.getSession().setAttribute("sleeper", new Sleeper());
            case "new" -> response.getWriter().print(request.getSession().isNew());
            case "flush" -> response.flushBuffer();
            case "later" -> {
                AsyncContext async = request.startAsync();
                async.start(() -> {
                    add(request.getSession(), step[1]);
                    async.complete();
                });
            }
            case "timeout" -> request.getSession().setMaxInactiveInterval(Integer.parseInt(step[1]));
            case "rename" -> request.changeSessionId();
            case "end" -> request.getSession().invalidate();
            case "keep" -> kept = request.getSession();
            case "set-kept" -> kept.setAttribute(step[1], step[2]);
            case "show-kept" -> response.getWriter().print(describe(kept));
            case "close" -> response.getWriter().close();
            case "wait" -> {
                WAITING.release();
                RELEASED.acquireUninterruptibly();
            }
            case "meet" -> WAITING.acquireUninterruptibly();
            case "release" -> RELEASED.release();
            default -> throw new IOException("no step " + step[0]);
        }
    }

    @SuppressWarnings("unchecked")
    private static void add(HttpSession session, Object item) {
        synchronized (session) {
            ((List<Object>) session.getAttribute("list")).add(item);
        }
    }

    private static String describe(HttpSession session) {
        if (session == null) return "none";
        Map<String, Object> all = new TreeMap<>();
        for (String name : Collections.list(session.getAttributeNames())) all.put(name, session.getAttribute(name));
        return all.toString();
    }

    record Ticket(String name) implements Serializable, HttpSessionBindingListener {
        @Override
        public void valueUnbound(HttpSessionBindingEvent event) {
            event.getSession().getServletContext().log("unbound " + name);
        }
    }

    static class Sleeper implements Serializable, HttpSessionActivationListener {
        private static final long serialVersionUID = 1;
        private transient boolean isAwake = true;

        @Override
        public void sessionWillPassivate(HttpSessionEvent event) {
            isAwake = false;
            event.getSession().setAttribute("slept", "yes");
        }

        @Override
        public void sessionDidActivate(HttpSessionEvent event) {
            isAwake = true;
        }

        @Override
        public String toString() {
            return "awake " + isAwake;
        }
    }

    @WebListener
    public static class Ends implements HttpSessionListener {
        @Override
        public void sessionDestroyed(HttpSessionEvent event) {
            event.getSession().getServletContext().log("destroyed " + describe(event.getSession()));
        }
    }

    @ServerEndpoint("/private/socket")
    public static class Echo {
        @OnMessage
        public String echo(String text) {
            return text;
        }
    }
}
