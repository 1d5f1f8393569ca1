package lacking;

import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebFilter;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServlet;

/** Components that each need a class which a test can leave out. */
public final class Parts {
    private Parts() {}

    public interface Mark {}

    public abstract static class Base extends HttpFilter implements Mark {
        private static final long serialVersionUID = 1;
    }

    @WebFilter("/*")
    public static class Guard extends Base {
        private static final long serialVersionUID = 1;
    }

    public static class Tool {}

    @WebServlet("/page")
    public static class Page extends HttpServlet {
        private static final long serialVersionUID = 1;
        static final Object TOOL = new Tool();
    }

    public static class Extra {}

    @WebListener
    public static class Start implements ServletContextListener {
        @Override
        public void contextInitialized(ServletContextEvent event) {
            if (event.getServletContext().getInitParameter("extra") != null) new Extra();
        }
    }
}
