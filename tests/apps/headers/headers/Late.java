package headers;

import jakarta.servlet.*;
import jakarta.servlet.annotation.*;
import jakarta.servlet.http.*;
import java.io.IOException;
import java.nio.charset.StandardCharsets;

/** Filters that add the header {@code X-Late} as late as Tomcat lets them, and a servlet to try them on. */
@SuppressWarnings("serial")
public final class Late {
    private Late() {}

    @WebFilter("/*")
    public static class Adder extends HttpFilter {
        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            if (request.getParameter("prefix") != null) response.getOutputStream().print("before ");
            chain.doFilter(request, request.getParameter("wrap") == null ? response : new Watcher(response));
            response.setHeader("X-Late", "yes");
            if (request.getParameter("flush") != null) response.flushBuffer();
            if (request.getParameter("refuse") != null) response.sendError(403);
        }
    }

    /** Like Spring Security's wrapper, it learns the length only from the method that is made for it. */
    private static class Watcher extends HttpServletResponseWrapper {
        Watcher(HttpServletResponse response) {
            super(response);
        }

        @Override
        public void setContentLengthLong(long length) {
            setHeader("X-Late", "yes");
            super.setContentLengthLong(length);
        }
    }

    @WebServlet("/do/*")
    public static class Answers extends HttpServlet {
        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response)
                throws IOException, ServletException {
            response.setContentType("text/plain;charset=utf-8");
            switch (request.getPathInfo()) {
                case "/wide" -> response.getWriter().print("\u8a9e".repeat(8000));
                case "/measured" -> {
                    response.setContentLength("caf\u00e9".getBytes(StandardCharsets.UTF_8).length);
                    response.getWriter().print("caf\u00e9");
                }
                case "/forward" -> request.getRequestDispatcher("/large.txt").forward(request, response);
                case "/hops" -> response.getWriter().print(String.join(
                        "|",
                        request.getRemoteAddr(),
                        request.getHeader("X-Forwarded-For"),
                        request.getHeader("X-Forwarded-By")));
                default -> {
                    response.setHeader("Cache-Control", "no-store");
                    response.setHeader("Expires", "0");
                    response.setHeader("Content-Encoding", "br");
                    throw new ServletException("meant to fail");
                }
            }
        }
    }
}
