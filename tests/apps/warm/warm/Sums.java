package warm;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.function.IntUnaryOperator;

/** One request makes its methods hot. Only {@code Label} differs between versions. */
@WebServlet("/sums")
public class Sums extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final IntUnaryOperator TWICE = number -> 2 * number;

    static class Label {
        static int version() {
            return "version-0".charAt(8) - '0';
        }
    }

    static int steady(int number) {
        return TWICE.applyAsInt(number);
    }

    static int changing(int number) {
        return number * Label.version();
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        int steady = 0;
        int changing = 0;
        for (int round = 0; round < 200; round++) {
            steady += steady(1);
            changing += changing(1);
        }
        response.getWriter().print(steady + " " + changing);
    }
}
