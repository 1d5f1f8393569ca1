package guarded;

import jakarta.servlet.*;
import jakarta.servlet.annotation.*;
import jakarta.servlet.http.*;
import java.io.IOException;

/** The servlets and filters of generated apps. Each marks what a request has reached with {@code <<words>>}. */
@SuppressWarnings("serial")
public final class Parts {
    private Parts() {}

    /** Does what the query asks for, or else tells its name and what it believes of the client. */
    public static class Page extends HttpServlet {
        @Override
        protected void service(HttpServletRequest request, HttpServletResponse response)
                throws ServletException, IOException {
            String query = request.getDispatcherType() == DispatcherType.REQUEST ? request.getQueryString() : null;
            String[] order = (query == null ? "" : query).split("=", 2);
            switch (order[0]) {
                case "forward" -> request.getRequestDispatcher(order[1]).forward(request, response);
                case "include" -> request.getRequestDispatcher(order[1]).include(request, response);
                case "named" -> {
                    RequestDispatcher named = getServletContext().getNamedDispatcher(order[1]);
                    if (named == null) response.sendError(404);
                    else named.forward(request, response);
                }
                case "async" -> {
                    if (request.isAsyncSupported()) request.startAsync().dispatch(order[1]);
                    else response.sendError(404);
                }
                case "session" -> request.getSession();
                case "logout" -> request.logout();
                default -> describe(request, response);
            }
        }

        private void describe(HttpServletRequest request, HttpServletResponse response) throws IOException {
            StringBuilder marks = new StringBuilder("<<servlet " + getServletName() + ">>");
            if (request.getRemoteUser() != null) marks.append("<<user " + request.getRemoteUser() + ">>");
            for (String role : new String[] {"admin", "clerk", "boss", "*", "**"}) {
                if (request.isUserInRole(role)) marks.append("<<role " + role + ">>");
            }
            if (request.isSecure()) marks.append("<<secure>>");
            if (request.getRemoteAddr().equals("127.0.0.1")) marks.append("<<local>>");
            if (!request.getServerName().equals(request.getHeader("Host"))) marks.append("<<forwarded host>>");
            response.getWriter().print(marks);
        }
    }

    @ServletSecurity(@HttpConstraint(rolesAllowed = "admin"))
    public static class AdminPage extends Page {}

    /** Its status tells it from a page that was asked for. */
    public static class Form extends HttpServlet {
        @Override
        protected void service(HttpServletRequest request, HttpServletResponse response) {
            response.setStatus(401);
        }
    }

    /** Lets only requests with a key pass. */
    public static class Guard extends HttpFilter {
        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            if (request.getHeader("X-Key") == null) {
                response.sendError(403);
                return;
            }
            response.addHeader("X-Passed", getFilterName());
            chain.doFilter(request, response);
        }
    }
}
