package cached;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Its class {@code Widener} passes the verifier only while a class of another jar extends {@code Base}. */
@WebServlet("/shapes")
public class Shapes extends HttpServlet {
    private static final long serialVersionUID = 1;

    static class Base {
        String name() {
            return "version-0";
        }
    }

    static class Bare {}

    static class Square extends Base {}

    static class Widener {
        static Base make() {
            return new Square();
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        try {
            response.getWriter().print(Widener.make().name());
        } catch (VerifyError rejected) {
            response.getWriter().print("rejected");
        }
    }
}
