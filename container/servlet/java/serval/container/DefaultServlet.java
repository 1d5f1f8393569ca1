package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.GenericServlet;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import serval.bridge.Native;
import serval.bridge.Node;
import serval.text.Headers;
import serval.text.Paths;

/**
 * Serves static files. The server works out validators and ranges, and answers by itself once it knows the way to a
 * file.
 */
public final class DefaultServlet extends GenericServlet {
    private static final long serialVersionUID = 1;
    private static final String ALLOWED = "GET, HEAD, POST, OPTIONS";
    private static final String[] CONDITIONS = {
        "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range"
    };
    private static final int COPY_BYTES = 32 << 10;

    private boolean takesPost;

    @Override
    public void init() {
        String postAsGet = getInitParameter("allowPostAsGet");
        takesPost = postAsGet == null || Boolean.parseBoolean(postAsGet);
        if ("true".equalsIgnoreCase(getInitParameter("listings"))
                || "false".equalsIgnoreCase(getInitParameter("readonly"))) {
            ((ServletHolder) getServletConfig())
                    .app.log.warn(
                            "the default servlet lists no folders and writes no files, whatever its settings say");
        }
    }

    @Override
    public void service(ServletRequest anyRequest, ServletResponse anyResponse) throws IOException {
        HttpServletRequest request = (HttpServletRequest) anyRequest;
        HttpServletResponse response = (HttpServletResponse) anyResponse;
        Application app = ((ServletHolder) getServletConfig()).app;
        boolean included = request.getDispatcherType() == DispatcherType.INCLUDE;
        String path = path(request);
        File file = app.resources.find(path);
        String method = request.getMethod();
        if (!serves(method, request.getDispatcherType())) {
            response.setHeader("Allow", takesPost ? ALLOWED : ALLOWED.replace("POST, ", ""));
            if (!method.equals("OPTIONS")) response.sendError(HttpServletResponse.SC_METHOD_NOT_ALLOWED);
        } else if (file != null && file.isFile() && file.canRead()) {
            serve(app, request, response, file);
        } else if (included) {
            throw new FileNotFoundException("cannot include " + path + ": the app has no such file");
        } else if (file != null && file.isDirectory() && !path.endsWith("/")) {
            String folder = app.context.getContextPath() + Paths.encode(path);
            Response.redirectToFolder(response, folder, request.getQueryString());
        } else {
            response.sendError(HttpServletResponse.SC_NOT_FOUND);
        }
    }

    /** After a forward too: constraints on the forwarding servlet may name only the usual methods. */
    private boolean serves(String method, DispatcherType type) {
        if (type == DispatcherType.ERROR || method.equals("GET") || method.equals("HEAD")) return true;
        return method.equals("POST") && (takesPost || type == DispatcherType.FORWARD || type == DispatcherType.INCLUDE);
    }

    private static String path(HttpServletRequest request) {
        Object included = request.getAttribute(RequestDispatcher.INCLUDE_SERVLET_PATH);
        Object rest =
                included != null ? request.getAttribute(RequestDispatcher.INCLUDE_PATH_INFO) : request.getPathInfo();
        return (included != null ? included : request.getServletPath()) + (rest == null ? "" : rest.toString());
    }

    private void serve(Application app, HttpServletRequest request, HttpServletResponse response, File file)
            throws IOException {
        String type = app.context.getMimeType(file.getName());
        OutputStream out = streamOf(response);
        // An error page, an included file and one that follows other output are no resource of their own.
        boolean isPart = request.getDispatcherType() == DispatcherType.INCLUDE
                || response.getStatus() != HttpServletResponse.SC_OK;
        Response beneath = Response.beneath(response);
        if (isPart || out == null || beneath != null && !beneath.output().isEmpty()) {
            if (type != null) response.setContentType(type);
            try (InputStream in = new FileInputStream(file)) {
                if (out != null) in.transferTo(out);
                else new InputStreamReader(in, StandardCharsets.UTF_8).transferTo(response.getWriter());
            }
            return;
        }
        if (request instanceof Request own
                && own.exchange.isPlain
                && own.exchange.match.servlet == getServletConfig()) {
            String path = own.head.path();
            if (!app.dev && app.security.ignores(path, own.exchange.match.path)) {
                Native.cacheFile(app.generation, path, file.getPath(), type);
            }
        }
        Headers conditions = new Headers();
        for (String name : CONDITIONS) {
            String value = request.getHeader(name);
            if (value != null) conditions.add(name, value);
        }
        String chosenType = response.getContentType() != null ? response.getContentType() : type;
        Node answer =
                Node.decode(Native.selectFile(file.getPath(), chosenType, request.getMethod(), conditions.encode()));
        int status = (int) answer.number("status", 0);
        List<Node> pieces = answer.items("pieces");
        Map<String, String> headers = answer.table("headers");
        String length = headers.remove("content-length");
        String sentType = headers.remove("content-type");
        for (Map.Entry<String, String> header : headers.entrySet()) {
            response.setHeader(header.getKey(), header.getValue());
        }
        if (status >= HttpServletResponse.SC_BAD_REQUEST) {
            response.sendError(status);
            return;
        }
        response.setStatus(status);
        // Wrappers watch these methods, not setHeader. By the length they know their last chance to add headers.
        if (sentType != null) response.setContentType(sentType);
        // As on Tomcat, several ranges declare none, and so leave the response open to filters.
        if (length != null && pieces.size() <= 1) response.setContentLengthLong(Long.parseLong(length));
        send(file, pieces, response, out);
    }

    /** Null if the writer is in use. */
    private static OutputStream streamOf(HttpServletResponse response) throws IOException {
        try {
            return response.getOutputStream();
        } catch (IllegalStateException writerInUse) {
            return null;
        }
    }

    /** A piece is text, or the start and end of a range. */
    private static void send(File file, List<Node> pieces, HttpServletResponse response, OutputStream out)
            throws IOException {
        if (pieces.size() == 1
                && response instanceof Response own
                && !own.isCommitted()
                && own.getTrailerFields() == null
                && own.output().length > COPY_BYTES) {
            own.output().fillWith(file, pieces.get(0).number("start", 0));
            return;
        }
        try (RandomAccessFile in = new RandomAccessFile(file, "r")) {
            byte[] buffer = new byte[(int) Math.min(COPY_BYTES, in.length() + 1)];
            for (Node piece : pieces) {
                if (piece.text() != null) {
                    out.write(piece.text().getBytes(StandardCharsets.ISO_8859_1));
                    continue;
                }
                in.seek(piece.number("start", 0));
                for (long left = piece.number("end", 0) - in.getFilePointer(); left > 0; ) {
                    int count = in.read(buffer, 0, (int) Math.min(left, buffer.length));
                    if (count < 0) throw new EOFException(file + " shrank while it was being sent");
                    out.write(buffer, 0, count);
                    left -= count;
                }
            }
        }
    }
}
