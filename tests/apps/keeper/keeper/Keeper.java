package keeper;

import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.MultipartConfig;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** Takes itself for the only one of its kind. The context parameter {@code keep} says what it relies on. */
@WebServlet(urlPatterns = "/kept", loadOnStartup = 1)
@MultipartConfig
public class Keeper extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Path BASE = Path.of(System.getProperty("serval.base"));

    private String kind;
    private String notes;

    private static native boolean isOnlyCopy();

    @Override
    public void init() throws ServletException {
        kind = getServletContext().getInitParameter("keep");
        try {
            switch (kind) {
                case "spool" -> spool().mkdirs();
                case "notes" -> notes = Files.exists(real("notes")) ? Files.readString(real("notes")) : "";
                case "state" -> {
                    Files.writeString(real("state.xml"), "<started at='" + System.nanoTime() + "'/>");
                    Files.writeString(real("classes/started"), "at " + System.nanoTime());
                }
                default -> System.load(Files.copy(BASE.resolve(kind), BASE.resolve(System.nanoTime() + ".so")).toString());
            }
            if (Files.deleteIfExists(BASE.resolve("fail-once"))) throw new ServletException("asked to fail");
            if (Files.deleteIfExists(BASE.resolve("wait-once"))) {
                while (!Files.exists(BASE.resolve("gate"))) LockSupport.parkNanos(5_000_000);
            }
        } catch (IOException | ServletException failure) {
            destroy();
            throw new ServletException(failure);
        }
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String note = request.getParameter("note");
        if (note != null) Files.writeString(real("notes"), notes += note);
        response.getWriter().print(switch (kind) {
            case "spool" -> spool().isDirectory();
            case "notes" -> notes;
            case "locks.so" -> isOnlyCopy();
            default -> true;
        });
    }

    @Override
    protected void doPost(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        response.getWriter().print(request.getPart("file").getSize());
    }

    @Override
    public void destroy() {
        if (kind.equals("spool")) spool().delete();
    }

    private File spool() {
        return new File((File) getServletContext().getAttribute(ServletContext.TEMPDIR), "spool");
    }

    private Path real(String name) {
        return Path.of(getServletContext().getRealPath("/WEB-INF"), name);
    }
}
