package sample;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Sends and takes a {@link Payload} through the servlet streams. */
@WebServlet("/transfer")
public class TransferServlet extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        long length = Long.parseLong(request.getParameter("length"));
        response.setContentType("application/octet-stream");
        response.setContentLengthLong(length);
        Payload.write(response.getOutputStream(), length);
    }

    @Override
    protected void doPut(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.getWriter().print(Payload.check(request.getInputStream()));
    }
}
