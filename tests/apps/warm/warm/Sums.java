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
    private static final long KEY = Long.getLong("warm.key", 0);
    private static final Long BOXED_KEY = KEY + 1;
    private static final String PASSWORD = System.getProperty("warm.password", "none");
    static long signed;
    static int spelled;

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

    static void sign(int number) {
        signed = (signed ^ KEY) * (number + BOXED_KEY);
        spelled = number ^ (PASSWORD.charAt(0) | PASSWORD.charAt(1) << 8 | PASSWORD.charAt(2) << 16 | PASSWORD.charAt(3) << 24);
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        int steady = 0;
        int changing = 0;
        for (int round = 0; round < 200; round++) {
            steady += steady(1);
            changing += changing(1);
            sign(round);
        }
        response.getWriter().print(steady + " " + changing);
    }
}
