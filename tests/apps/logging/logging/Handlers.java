package logging;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.logging.Handler;
import java.util.logging.LogManager;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Does to the root logger what frameworks do, and then logs the query. */
@WebServlet("/*")
public class Handlers extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        Logger root = Logger.getLogger("");
        switch (request.getPathInfo()) {
            case "/bridge" -> {
                for (Handler handler : root.getHandlers()) root.removeHandler(handler);
                root.addHandler(new Bridge());
            }
            case "/reset" -> LogManager.getLogManager().reset();
            case "/configure" -> LogManager.getLogManager().readConfiguration();
            default -> {}
        }
        Logger.getLogger("test").severe(request.getQueryString());
    }

    private static final class Bridge extends Handler {
        @Override
        public void publish(LogRecord record) {
            System.out.println("bridged " + record.getMessage());
        }

        @Override
        public void flush() {}

        @Override
        public void close() {
            System.out.println("the bridge is closed");
        }
    }
}
