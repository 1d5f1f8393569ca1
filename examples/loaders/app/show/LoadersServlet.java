package show;

import greeting.Greeter;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.PrintWriter;
import shared.Visits;

/** Deployed twice. Each app has its own version of Greeter, and both count in the one Visits class from lib/. */
@WebServlet("/")
public class LoadersServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.setContentType("text/plain");
        PrintWriter out = response.getWriter();
        out.printf("%s (loader %s)%n", Greeter.greet(), Greeter.class.getClassLoader().getName());
        out.printf("Visit %d to both apps (loader %s)%n", Visits.count(), Visits.class.getClassLoader().getName());
    }
}
