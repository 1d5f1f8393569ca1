package writer;

import jakarta.servlet.ServletContext;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.locks.LockSupport;

/** Reads the file that the path names below "/root", "/temp" or "/resource", after doing to it what the parameters ask for. */
@WebServlet({"/root/*", "/temp/*", "/resource/*"})
public class Writer extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String name = request.getPathInfo();
        if (request.getServletPath().equals("/resource") && request.getQueryString() == null) {
            try (InputStream resource = Writer.class.getResourceAsStream(name)) {
                if (resource != null) resource.transferTo(response.getOutputStream());
            }
            return;
        }
        ServletContext context = getServletContext();
        String place = switch (request.getServletPath()) {
            case "/root" -> context.getRealPath(name);
            case "/resource" -> Writer.class.getResource("/").getPath() + name;
            default -> context.getAttribute(ServletContext.TEMPDIR) + name;
        };
        if (place == null) {
            response.getWriter().print("nowhere");
            return;
        }
        Path file = Path.of(place);
        String gate = request.getParameter("gate");
        while (gate != null && !Files.exists(Path.of(gate))) LockSupport.parkNanos(5_000_000);
        if (request.getParameter("write") != null) {
            Files.createDirectories(file.getParent());
            Files.writeString(file, request.getParameter("write"));
        }
        if (request.getParameter("delete") != null) Files.delete(file);
        response.getWriter().print(Files.exists(file) ? Files.readString(file) : "absent");
    }
}
