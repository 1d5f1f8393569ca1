package swap;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.TreeSet;
import java.util.function.Supplier;

/** Calls small methods of several classes until they are compiled and inlined, and answers with the versions it met. */
@WebServlet("/hot")
public class Hot extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Supplier<String> LAMBDA = () -> "version-0";
    private static final List<Supplier<String>> MANY = List.of(new One(), new Two(), LAMBDA, Hot::direct);

    static final class One implements Supplier<String> {
        @Override
        public String get() {
            return "version-0";
        }
    }

    static final class Two implements Supplier<String> {
        @Override
        public synchronized String get() {
            return new String("version-0");
        }
    }

    static String direct() {
        return "version-0";
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        TreeSet<String> met = new TreeSet<>();
        String latest = "";
        for (int count = 0; count < 2000; count++) {
            String[] versions = {direct(), LAMBDA.get(), MANY.get(count % MANY.size()).get()};
            for (String version : versions) {
                if (version.compareTo(latest) < 0) throw new IOException(version + " ran after " + latest);
                met.add(latest = version);
            }
        }
        response.getWriter().print(met);
    }
}
