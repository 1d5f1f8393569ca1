package serval.container;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.Serializable;
import java.nio.charset.StandardCharsets;
import java.security.cert.X509Certificate;
import java.util.Base64;
import serval.bridge.Native;
import serval.bridge.Node;
import serval.session.Session;
import serval.session.User;
import serval.text.Paths;

/** Finds out who the client is: by BASIC, FORM or CLIENT-CERT login, against the server's users file. */
final class Login {
    private static final String USER = "user";
    private static final String SAVED_REQUEST = "saved request";
    /** Anyone can have a body of this size kept, without logging in. */
    private static final int SAVED_BODY_BYTES = 16 << 10;

    private final Application app;
    private final Node config;
    private final String method;

    /** The request that led to the login form. */
    private record SavedRequest(String method, String path, String query, String type, byte[] body)
            implements Serializable {}

    Login(Application app, Node config) {
        this.app = app;
        this.config = config;
        method = config.text("method", "NONE");
    }

    /** The user of the request's session, or null. */
    static User recall(Exchange exchange) {
        Session session = exchange.tracking().session();
        return session == null ? null : (User) session.note(USER);
    }

    /** If the request does not say who the client is, asks for that and returns false. */
    boolean authenticate(Exchange exchange, HttpServletResponse response) throws IOException, ServletException {
        return switch (method) {
            case HttpServletRequest.BASIC_AUTH -> basic(exchange, response);
            case HttpServletRequest.CLIENT_CERT_AUTH -> certificate(exchange, response);
            case HttpServletRequest.FORM_AUTH -> showForm(exchange, response);
            default -> throw new ServletException("the app's descriptor has no login-config");
        };
    }

    boolean logIn(Exchange exchange, String name, String password) {
        return name != null && password != null && accept(exchange, name, Native.logIn(name, password));
    }

    void logOut(Exchange exchange) {
        exchange.request.setUser(null);
        Session session = exchange.tracking().session();
        if (session != null) session.note(USER, null);
    }

    /** A session gets a new id, since someone else may know the one from before the login. */
    private boolean accept(Exchange exchange, String name, byte[] roles) {
        if (roles == null) return false;
        User user = new User(name, Node.decode(roles).texts("roles"), method);
        exchange.request.setUser(user);
        Session session = exchange.tracking().session();
        if (session != null) exchange.tracking().changeId();
        else if (method.equals(HttpServletRequest.FORM_AUTH))
            session = exchange.tracking().sessionOrNew();
        if (session != null) session.note(USER, user);
        return true;
    }

    private boolean basic(Exchange exchange, HttpServletResponse response) throws IOException {
        String header = exchange.request.getHeader("authorization");
        if (header != null && header.regionMatches(true, 0, "Basic ", 0, 6)) {
            String[] credentials = decode(header.substring(6).trim()).split(":", 2);
            if (credentials.length == 2 && logIn(exchange, credentials[0], credentials[1])) return true;
        }
        String realm = config.text("realm_name", "Authentication required")
                .replace("\\", "\\\\")
                .replace("\"", "\\\"");
        response.setHeader("WWW-Authenticate", "Basic realm=\"" + realm + "\"");
        response.sendError(HttpServletResponse.SC_UNAUTHORIZED);
        return false;
    }

    private static String decode(String base64) {
        try {
            return new String(Base64.getDecoder().decode(base64), StandardCharsets.UTF_8);
        } catch (IllegalArgumentException malformed) {
            return "";
        }
    }

    private boolean certificate(Exchange exchange, HttpServletResponse response) throws IOException {
        if (exchange.request.getAttribute(Endpoints.CERTIFICATES) instanceof X509Certificate[] chain) {
            String subject = chain[0].getSubjectX500Principal().getName();
            if (accept(exchange, subject, Native.rolesOf(subject))) return true;
        }
        response.sendError(HttpServletResponse.SC_UNAUTHORIZED, "A client certificate of a known user is required.");
        return false;
    }

    private boolean showForm(Exchange exchange, HttpServletResponse response) throws IOException, ServletException {
        Request request = exchange.request;
        byte[] body = request.content().readAll(SAVED_BODY_BYTES);
        SavedRequest saved = new SavedRequest(
                request.getMethod(), request.head.path(), request.getQueryString(), request.getContentType(), body);
        exchange.tracking().sessionOrNew().note(SAVED_REQUEST, saved);
        show(exchange, response, "login_page");
        return false;
    }

    private void show(Exchange exchange, HttpServletResponse response, String page)
            throws IOException, ServletException {
        response.setHeader("Cache-Control", "no-store");
        HttpServletRequest asGet = new HttpServletRequestWrapper(exchange.request) {
            @Override
            public String getMethod() {
                return "GET";
            }

            /** The conditions and ranges were meant for the protected resource. */
            @Override
            public String getHeader(String name) {
                return name.regionMatches(true, 0, "if-", 0, 3) || name.equalsIgnoreCase("range")
                        ? null
                        : super.getHeader(name);
            }
        };
        Dispatcher dispatcher = Dispatcher.to(app, config.text(page));
        if (dispatcher == null) {
            throw new ServletException("the login-config names the invalid path " + config.text(page));
        }
        dispatcher.forward(asGet, response);
    }

    /** The login pages are open to all, even under a constraint that covers them. */
    boolean isOwnPage(String path) {
        return method.equals(HttpServletRequest.FORM_AUTH)
                && (path.equals(config.text("login_page")) || path.equals(config.text("error_page")));
    }

    /** Restores the request that led to the login form, if this one comes back to its path. */
    void resume(Exchange exchange, String path) {
        Request request = exchange.request;
        if (!method.equals(HttpServletRequest.FORM_AUTH) || !request.getMethod().equals("GET")) return;
        Session session = exchange.tracking().session();
        SavedRequest saved = savedRequest(session);
        if (saved == null || !saved.path.equals(path) || request.user() == null) return;
        session.note(SAVED_REQUEST, null);
        if (!saved.method.equals("HEAD")) request.replay(saved.method, saved.type, saved.body);
    }

    private static SavedRequest savedRequest(Session session) {
        return session == null ? null : (SavedRequest) session.note(SAVED_REQUEST);
    }

    /** Answers the request if it is a submitted login form, and returns whether it was. */
    boolean takesForm(Exchange exchange, String path) throws IOException, ServletException {
        if (!method.equals(HttpServletRequest.FORM_AUTH) || !path.endsWith("/j_security_check")) return false;
        Request request = exchange.request;
        SavedRequest saved = savedRequest(exchange.tracking().session());
        Response response = exchange.response;
        if (request.getMethod().equals("POST")
                && logIn(exchange, request.getParameter("j_username"), request.getParameter("j_password"))) {
            String target =
                    saved == null ? "/" : Paths.encode(saved.path) + (saved.query == null ? "" : "?" + saved.query);
            response.sendRedirect(
                    response.encodeRedirectURL(app.context.getContextPath() + target),
                    HttpServletResponse.SC_SEE_OTHER);
        } else {
            show(exchange, response, "error_page");
        }
        return true;
    }
}
