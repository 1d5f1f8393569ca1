package serval.jsp;

import jakarta.servlet.ServletConfig;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import java.util.Enumeration;
import java.util.Map;
import org.apache.jasper.servlet.JspServlet;
import serval.container.Application;
import serval.container.ServletHolder;

/** Jasper's servlet, which also works in an app that had no pages when it started. */
public final class PageServlet extends JspServlet {
    private static final long serialVersionUID = 1;

    @Override
    public void init(ServletConfig config) throws ServletException {
        Application app = ((ServletHolder) config).application();
        Pages.prepare(app);
        // Jasper would compile into the temporary folder, which generations share although their classes may differ.
        String scratch = app.scratchFolder.getPath();
        super.init(new WithDefaults(
                config, Map.of("scratchdir", scratch, "compilerClassName", "serval.shared.PageCompiler")));
    }

    private record WithDefaults(ServletConfig config, Map<String, String> defaults) implements ServletConfig {
        @Override
        public String getServletName() {
            return config.getServletName();
        }

        @Override
        public ServletContext getServletContext() {
            return config.getServletContext();
        }

        @Override
        public String getInitParameter(String name) {
            String value = config.getInitParameter(name);
            return value != null || name == null ? value : defaults.get(name);
        }

        @Override
        public Enumeration<String> getInitParameterNames() {
            return config.getInitParameterNames();
        }
    }
}
