package app;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import java.io.IOException;

/** The empty pattern is the app's front page. Static files go into src/main/webapp. */
@WebServlet("")
public class HomeServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        HttpSession session = request.getSession();
        int visits = session.getAttribute("visits") instanceof Integer earlier ? earlier + 1 : 1;
        session.setAttribute("visits", visits);

        response.setContentType("text/html");
        response.getWriter().print("""
            <!doctype html>
            <title>APP_NAME</title>
            <link rel="stylesheet" href="style.css">
            <h1>Hello from APP_NAME</h1>
            <p>This is your visit number %d. Edit HomeServlet.java, save it, and refresh.</p>
            """.formatted(visits));
    }
}
