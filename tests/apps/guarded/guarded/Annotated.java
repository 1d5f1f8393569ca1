package guarded;

import jakarta.servlet.*;
import jakarta.servlet.annotation.*;
import jakarta.servlet.http.*;
import jakarta.websocket.OnMessage;
import jakarta.websocket.server.ServerEndpoint;
import java.io.IOException;

/** Components that protect themselves, or that a descriptor protects. */
@SuppressWarnings("serial")
public final class Annotated {
    private Annotated() {}

    @WebServlet("/who/*")
    public static class Who extends HttpServlet {
        @Override
        protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
            request.getSession();
            String origin = request.getHeader("Origin");
            response.getWriter().print(request.getMethod() + " " + request.getRemoteUser() + " " + origin);
        }
    }

    @ServletSecurity(@HttpConstraint(ServletSecurity.EmptyRoleSemantic.DENY))
    public static class Closed extends Who {}

    @WebServlet("/some-methods")
    @ServletSecurity(httpMethodConstraints = {@HttpMethodConstraint("GET"), @HttpMethodConstraint("POST")})
    public static class SomeMethods extends Who {}

    @WebFilter("/filtered/*")
    public static class Guard extends HttpFilter {
        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException {
            response.sendError(403);
        }
    }

    /** Tries to open a servlet that its annotation has closed. */
    @WebListener
    public static class Opener implements ServletContextListener {
        @Override
        public void contextInitialized(ServletContextEvent event) {
            ServletRegistration.Dynamic servlet = event.getServletContext().addServlet("opened", Closed.class);
            servlet.addMapping("/early");
            servlet.setServletSecurity(new ServletSecurityElement());
            servlet.addMapping("/late%20one");
        }
    }

    @ServerEndpoint("/")
    public static class AtRoot {}

    @ServerEndpoint("/who/socket")
    public static class Echo {
        @OnMessage
        public String echo(String text) {
            return text;
        }
    }
}
