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
    /**
     * The headers by which an app tells another site's request from its own. A restored request has those that it came
     * with. They are stored by position.
     */
    private static final String[] PROVENANCE = {"origin", "referer", "sec-fetch-site"};

    private static final int SAVED_HEADER_CHARS = 2 << 10;

    private final Application app;
    private final Node config;
    private final String method;

    /**
     * The request that led to the login form.
     *
     * @param provenance the value of each header of {@link #PROVENANCE}; null in a request that was stored without them
     */
    private record SavedRequest(String method, String path, String query, String type, byte[] body, String[] provenance)
            implements Serializable {}

    Login(Application app, Node config) {
        this.app = app;
        this.config = config;
        method = config.text("method", "NONE");
    }

    /** The user of the request's session as the users file now has it, or null. */
    static User recall(Exchange exchange) {
        Session session = exchange.tracking().session();
        User stored = session == null ? null : (User) session.note(USER);
        User user = stored == null ? null : stored.current();
        if (user != null && !stored.hasCredential()) session.note(USER, user);
        return user;
    }

    /** Whether the request brings credentials without having been asked for them. */
    boolean isOffered(Request request) {
        return method.equals(HttpServletRequest.BASIC_AUTH) && basicCredentials(request) != null
                || method.equals(HttpServletRequest.CLIENT_CERT_AUTH)
                        && request.getAttribute(Endpoints.CERTIFICATES) != null;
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
        return name != null && password != null && accept(exchange, User.byPassword(name, password, method));
    }

    void logOut(Exchange exchange) {
        exchange.request.setUser(null);
        Session session = exchange.tracking().session();
        if (session != null) session.note(USER, null);
    }

    /** A session gets a new id, since someone else may know the one from before the login. */
    private boolean accept(Exchange exchange, User user) {
        if (user == null) return false;
        exchange.request.setUser(user);
        Session session = exchange.tracking().session();
        if (session == null && !method.equals(HttpServletRequest.FORM_AUTH)) return true;
        // Even a new session may have the client's id, from a cookie that apps share.
        if (session == null) session = exchange.tracking().sessionOrNew();
        exchange.tracking().changeId();
        session.note(USER, user);
        return true;
    }

    private boolean basic(Exchange exchange, HttpServletResponse response) throws IOException {
        String[] credentials = basicCredentials(exchange.request);
        if (credentials != null && credentials.length == 2 && logIn(exchange, credentials[0], credentials[1])) {
            return true;
        }
        String realm = config.text("realm_name", "Authentication required")
                .replace("\\", "\\\\")
                .replace("\"", "\\\"");
        response.setHeader("WWW-Authenticate", "Basic realm=\"" + realm + "\"");
        response.sendError(HttpServletResponse.SC_UNAUTHORIZED);
        return false;
    }

    /** The name and the password, as far as they can be read. Null if the request has none. */
    private static String[] basicCredentials(Request request) {
        String header = request.getHeader("authorization");
        boolean isBasic = header != null && header.regionMatches(true, 0, "Basic ", 0, 6);
        return isBasic ? decode(header.substring(6)).split(":", 2) : null;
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
            if (accept(exchange, User.byName(subject, method))) return true;
        }
        response.sendError(HttpServletResponse.SC_UNAUTHORIZED, "A client certificate of a known user is required.");
        return false;
    }

    private boolean showForm(Exchange exchange, HttpServletResponse response) throws IOException, ServletException {
        Request request = exchange.request;
        byte[] body = request.content().readAll(SAVED_BODY_BYTES);
        String[] provenance = new String[PROVENANCE.length];
        for (int i = 0; i < provenance.length; i++) {
            String value = request.getHeader(PROVENANCE[i]);
            provenance[i] = value == null ? null : value.substring(0, Math.min(value.length(), SAVED_HEADER_CHARS));
        }
        SavedRequest saved = new SavedRequest(
                request.getMethod(),
                request.head.path(),
                request.getQueryString(),
                request.getContentType(),
                body,
                provenance);
        // Someone else who knows the session's id could otherwise swap the saved request for one of theirs.
        if (exchange.tracking().session() != null) exchange.tracking().changeId();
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

    /** Restores the request that led to the login form, if this one comes back to its path. */
    void resume(Exchange exchange, String path) {
        Request request = exchange.request;
        if (!method.equals(HttpServletRequest.FORM_AUTH) || !request.getMethod().equals("GET")) return;
        Session session = exchange.tracking().session();
        SavedRequest saved = savedRequest(session);
        if (saved == null || !saved.path.equals(path) || request.user() == null) return;
        session.note(SAVED_REQUEST, null);
        if (!saved.method.equals("HEAD")) request.replay(saved.method, saved.type, saved.body);
        for (int i = 0; saved.provenance != null && i < saved.provenance.length; i++) {
            request.head.replaceHeader(PROVENANCE[i], saved.provenance[i]);
        }
    }

    private static SavedRequest savedRequest(Session session) {
        return session == null ? null : (SavedRequest) session.note(SAVED_REQUEST);
    }

    boolean isFormAction(String path) {
        return method.equals(HttpServletRequest.FORM_AUTH) && path.endsWith("/j_security_check");
    }

    /** Only a client that was shown the form can log in by it, or any site could log its visitors in as it likes. */
    void takeForm(Exchange exchange) throws IOException, ServletException {
        Request request = exchange.request;
        Response response = exchange.response;
        SavedRequest saved = savedRequest(exchange.tracking().session());
        if (request.user() != null) {
            goBack(exchange, saved);
        } else if (saved == null) {
            response.sendError(
                    HttpServletResponse.SC_REQUEST_TIMEOUT,
                    "The login form has expired. Go to the page that you wanted, and log in again.");
        } else if (request.getMethod().equals("POST")
                && logIn(exchange, request.getParameter("j_username"), request.getParameter("j_password"))) {
            goBack(exchange, saved);
        } else {
            show(exchange, response, "error_page");
        }
    }

    private void goBack(Exchange exchange, SavedRequest saved) throws IOException {
        String target = saved == null ? "/" : Paths.encode(saved.path) + (saved.query == null ? "" : "?" + saved.query);
        Response response = exchange.response;
        boolean knowsSeeOther = !exchange.request.head.has(RequestHead.HTTP_1_0);
        response.sendRedirect(
                response.encodeRedirectURL(app.context.getContextPath() + target),
                knowsSeeOther ? HttpServletResponse.SC_SEE_OTHER : HttpServletResponse.SC_FOUND);
    }
}
