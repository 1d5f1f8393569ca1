package serval.jsp;

import jakarta.servlet.ServletConfig;
import jakarta.servlet.ServletException;
import org.apache.jasper.servlet.JspServlet;
import serval.container.ServletHolder;

/** Jasper's servlet, which also works in an app that had no pages when it started. */
public final class PageServlet extends JspServlet {
    private static final long serialVersionUID = 1;

    @Override
    public void init(ServletConfig config) throws ServletException {
        Pages.prepare(((ServletHolder) config).application());
        super.init(config);
    }
}
