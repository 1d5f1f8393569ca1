package sample;

import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.Deque;
import java.util.concurrent.ConcurrentLinkedDeque;

/** Waits for 5 ms: asleep, or for the backend at the port that the query names, on a pooled connection as a JDBC driver would. */
@WebServlet("/waiting")
public class WaitingServlet extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Deque<Socket> POOL = new ConcurrentLinkedDeque<>();

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
        String port = request.getQueryString();
        response.getWriter().print(port == null ? sleep() : ask(Integer.parseInt(port)));
    }

    private static String sleep() throws ServletException {
        try {
            Thread.sleep(5);
            return "slept";
        } catch (InterruptedException interruption) {
            throw new ServletException(interruption);
        }
    }

    private static String ask(int port) throws IOException {
        Socket socket = POOL.poll();
        if (socket == null) {
            socket = new Socket(InetAddress.getLoopbackAddress(), port);
            socket.setTcpNoDelay(true);
        }
        socket.getOutputStream().write(42);
        int answer = socket.getInputStream().read();
        POOL.push(socket);
        return "heard " + answer;
    }
}
