package old;

import java.io.IOException;
import java.io.PrintWriter;
import java.util.ServiceLoader;
import javax.annotation.Resource;
import javax.servlet.ServletContextListener;
import javax.servlet.ServletException;
import javax.servlet.UnavailableException;
import javax.servlet.http.HttpServlet;
import javax.servlet.http.HttpServletRequest;
import javax.servlet.http.HttpServletResponse;
import javax.servlet.http.HttpServletResponseWrapper;
import javax.servlet.http.HttpSession;
import javax.websocket.OnMessage;
import javax.websocket.server.ServerEndpoint;

/** Uses what Servlet 6 removed, and the names of Java EE wherever an app can have them. */
@SuppressWarnings("deprecation")
public class Old extends HttpServlet implements javax.servlet.SingleThreadModel {
    private static final long serialVersionUID = 1;

    @Resource(name = "greeting")
    private String greeting;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        PrintWriter out = response.getWriter();
        switch (request.getPathInfo()) {
            case "/removed" -> {
                HttpSession session = request.getSession();
                session.putValue("value", greeting);
                HttpServletResponse wrapped = new HttpServletResponseWrapper(new Marking(response));
                wrapped.setStatus(202, "fine");
                out.print(session.getValue(session.getValueNames()[0]) + " " + wrapped.encodeUrl("#x") + " " + wrapped.encodeURL("#y") + " "
                        + javax.servlet.http.HttpUtils.parseQueryString("a=1&a=%32").get("a")[1] + " " + session.getSessionContext().getSession(""));
            }
            case "/names" -> out.print(kind(javax.servlet.Filter.class.getName()) + " " + kind("javax.sql.DataSource") + " "
                    + ServiceLoader.load(ServletContextListener.class).findFirst().orElseThrow().getClass().getName());
            case "/fail" -> throw new ServletException("on purpose");
            case "/failed" -> out.print(request.getAttribute("XAVAJ".toLowerCase().transform(Old::reverse) + ".servlet.error.status_code"));
            default -> throw new UnavailableException(7, this, "later");
        }
    }

    private static String reverse(String text) {
        return new StringBuilder(text).reverse().toString();
    }

    private static String kind(String name) {
        return switch (name) {
            case "javax.servlet.Servlet" -> "servlet";
            case "javax.servlet.Filter" -> "filter";
            case "javax.sql.DataSource" -> "source";
            default -> "unknown";
        };
    }

    private static final class Marking extends HttpServletResponseWrapper {
        Marking(HttpServletResponse response) {
            super(response);
        }

        @Override
        public String encodeUrl(String url) {
            return super.encodeUrl(url) + "!";
        }

        @Override
        public String encodeURL(String url) {
            return encodeUrl(url);
        }
    }

    public static class Service implements ServletContextListener {}

    @ServerEndpoint("/socket")
    public static class Socket {
        @OnMessage
        public String answer(String text) {
            return "old " + text;
        }
    }
}
