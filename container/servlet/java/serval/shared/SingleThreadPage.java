package serval.shared;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.jsp.HttpJspPage;
import java.io.IOException;

/** The superclass of a translated page that said {@code isThreadSafe="false"}, which JSP 4 removed. */
public abstract class SingleThreadPage extends HttpServlet implements HttpJspPage {
    private static final long serialVersionUID = 1;

    protected SingleThreadPage() {}

    @Override
    public final void init() {
        jspInit();
        _jspInit();
    }

    @Override
    protected final synchronized void service(HttpServletRequest request, HttpServletResponse response)
            throws ServletException, IOException {
        _jspService(request, response);
    }

    @Override
    public final void destroy() {
        jspDestroy();
        _jspDestroy();
    }

    @Override
    public void jspInit() {}

    @Override
    public void jspDestroy() {}

    /** Jasper's pages set up their tag handlers here. */
    protected abstract void _jspInit();

    protected abstract void _jspDestroy();
}
