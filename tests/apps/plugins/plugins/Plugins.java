package plugins;

import jakarta.servlet.FilterChain;
import jakarta.servlet.Servlet;
import jakarta.servlet.ServletContainerInitializer;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.HandlesTypes;
import jakarta.servlet.annotation.WebFilter;
import jakarta.servlet.annotation.WebInitParam;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.Set;

/** A library that plugs itself in, and notes the classes that it is handed. */
@HandlesTypes({Plugins.Plugin.class, Plugins.Marked.class, Servlet.class})
public class Plugins implements ServletContainerInitializer {
    public interface Plugin {}

    @Retention(RetentionPolicy.RUNTIME)
    public @interface Marked {}

    static class Child implements Plugin {}

    static class Grandchild extends Child {}

    static class MarkedMethod {
        @Marked
        void method() {}
    }

    static class Unrelated {}

    @WebFilter(urlPatterns = "/probe/*", initParams = @WebInitParam(name = "stamp", value = "annotated"))
    public static class Stamp extends HttpFilter {
        private static final long serialVersionUID = 1;

        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            response.setHeader("X-Stamp", getInitParameter("stamp"));
            chain.doFilter(request, response);
        }
    }

    @Override
    public void onStartup(Set<Class<?>> classes, ServletContext context) {
        context.setAttribute("handled", classes.stream().map(Class::getSimpleName).sorted().toList());
    }
}
