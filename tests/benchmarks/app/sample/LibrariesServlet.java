package sample;

import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Loads every twentieth class of a generated WAR, from all of its jars, and answers with the last one's name. */
@WebServlet("/libraries")
public class LibrariesServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        int classes = Integer.parseInt(request.getParameter("classes"));
        Class<?> last = Object.class;
        try {
            for (int number = 19; number < classes; number += 20) {
                last = Class.forName("sample.Filler" + (1_000_000 + number));
            }
        } catch (ClassNotFoundException missing) {
            throw new ServletException(missing);
        }
        response.getWriter().print(last.getName());
    }
}
