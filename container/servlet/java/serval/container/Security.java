package serval.container;

import jakarta.servlet.ServletException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import serval.bridge.Node;
import serval.container.Constraints.Rule;
import serval.session.User;

/** Admits requests to an app, or refuses them, by its security constraints. */
final class Security {
    final Set<String> roles = new HashSet<>();
    /** The patterns that the descriptor constrains. Annotations and code have no say over them. */
    final Set<String> declaredPatterns = new HashSet<>();

    private final Application app;
    private final Node config;
    private final boolean hasLoginMethod;
    private final boolean isPreemptive;
    private final Constraints specified;
    /**
     * As Tomcat reads the {@link ServletConstraints}. A constraint can open what a broader one closes, so neither reading is
     * the stricter one. Where they differ, a request must pass both.
     */
    private final Constraints onTomcat;

    private boolean readingsDiffer;
    private volatile Login login;

    Security(Application app, Node config) {
        this.app = app;
        this.config = config;
        hasLoginMethod = config.get("login").text("method") != null;
        isPreemptive = hasLoginMethod && app.model.get("context").flag("preemptive_authentication");
        specified = new Constraints(config.flag("deny_uncovered_methods"));
        onTomcat = new Constraints(config.flag("deny_uncovered_methods"));
        Collections.addAll(roles, config.texts("roles"));
        for (Node constraint : config.items("constraints")) {
            List<String> allowed = constraint.get("roles").isPresent() ? List.of(constraint.texts("roles")) : null;
            for (Node collection : constraint.items("collections")) {
                boolean inverted = collection.items("methods").isEmpty();
                Rule rule = new Rule(
                        List.of(collection.texts(inverted ? "omitted_methods" : "methods")),
                        inverted,
                        allowed,
                        constraint.flag("confidential"));
                List<Rule> rules = List.of(rule);
                for (String pattern : collection.texts("url_patterns")) add(pattern, rules, rules);
            }
        }
        declaredPatterns.addAll(specified.patterns());
    }

    void add(String pattern, List<Rule> bySpecification, List<Rule> byTomcat) {
        specified.add(pattern, bySpecification);
        onTomcat.add(pattern, byTomcat);
        readingsDiffer |= bySpecification != byTomcat && !(bySpecification.isEmpty() && byTomcat.isEmpty());
    }

    /** Has {@code *} take in the roles that the rules name. */
    void declareRolesOf(List<Rule> rules) {
        for (Rule rule : rules) {
            for (String role : rule.roles() == null ? List.<String>of() : rule.roles()) {
                if (!role.equals("**")) roles.add(role);
            }
        }
    }

    Login login() {
        if (login == null) login = new Login(app, config.get("login"));
        return login;
    }

    /** Whether the request may go on. If not, it has been answered. */
    boolean admits(Exchange exchange, String path) throws ServletException, IOException {
        Request request = exchange.request;
        // The request keeps its user even if the session ends before the app asks.
        if (request.head.mayNameSession() && app.sessions.entersEagerly()) request.user();
        String method = request.getMethod();
        List<List<Rule>> groups = select(exchange, path);
        if (!admitsTransport(exchange, groups)) return false;
        if (hasLoginMethod && login().isFormAction(path)) {
            login().takeForm(exchange);
            return false;
        }
        if (hasLoginMethod && mayResume(exchange, path)) login().resume(exchange, path);
        // A restored request is judged by its own method.
        if (!request.getMethod().equals(method)) {
            groups = select(exchange, path);
            if (!admitsTransport(exchange, groups)) return false;
        }
        // Nobody is asked to log in for what nobody may have.
        if (isDenied(groups)) return forbid(exchange);
        if (isPreemptive && login().isOffered(request) && !isAuthenticated(exchange)) return false;
        for (int i = 0; i < groups.size(); i++) {
            if (!admitsUser(exchange, groups.get(i))) return false;
        }
        return true;
    }

    /** A shared session is fetched only for a path that can have led to the login form. */
    private boolean mayResume(Exchange exchange, String path) {
        return !app.sharesSessions || restricts(path) || restricts(exchange.match.path);
    }

    private boolean restricts(String path) {
        return specified.restricts(path) || readingsDiffer && onTomcat.restricts(path);
    }

    private boolean concerns(String path) {
        return specified.concerns(path) || readingsDiffer && onTomcat.concerns(path);
    }

    private List<List<Rule>> select(Exchange exchange, String path) {
        if (specified.patterns().isEmpty() && !readingsDiffer) return Collections.emptyList();
        List<List<Rule>> groups = new ArrayList<>(2);
        String method = exchange.request.getMethod();
        select(path, exchange.match.path, method, groups);
        // A WebSocket endpoint at a folder's path is not its welcome file, whatever opens that.
        if (!path.equals(exchange.match.path) && exchange.request.getHeader("upgrade") != null) {
            select(path, path, method, groups);
        }
        if (!groups.isEmpty()) exchange.response.setHeader("Cache-Control", "private");
        return groups;
    }

    private void select(String path, String mappedPath, String method, List<List<Rule>> groups) {
        specified.select(path, mappedPath, method, groups);
        if (readingsDiffer) onTomcat.select(path, mappedPath, method, groups);
    }

    /** Whether every request for the path is admitted. */
    boolean ignores(String path, String mappedPath) {
        return !isPreemptive && !concerns(path) && !concerns(mappedPath);
    }

    private static boolean admitsTransport(Exchange exchange, List<List<Rule>> groups) throws IOException {
        for (int i = 0; i < groups.size() && !exchange.request.isSecure(); i++) {
            boolean confidential = true;
            for (Rule rule : groups.get(i)) confidential &= rule.confidential();
            if (confidential) return redirectToTls(exchange);
        }
        return true;
    }

    private static boolean isDenied(List<List<Rule>> groups) {
        for (int i = 0; i < groups.size(); i++) {
            for (Rule rule : groups.get(i)) {
                if (rule.roles() != null && rule.roles().isEmpty()) return true;
            }
        }
        return false;
    }

    private boolean admitsUser(Exchange exchange, List<Rule> group) throws ServletException, IOException {
        List<String> allowed = new ArrayList<>();
        for (Rule rule : group) {
            if (rule.roles() == null) return true;
            allowed.addAll(rule.roles());
        }
        if (!isAuthenticated(exchange)) return false;
        if (allowed.contains("*")) allowed.addAll(roles);
        for (String role : allowed) {
            if (isInRole(exchange.request.user(), role)) return true;
        }
        return forbid(exchange);
    }

    /** If not, the request has been answered. */
    private boolean isAuthenticated(Exchange exchange) throws ServletException, IOException {
        if (exchange.request.user() != null) return true;
        return hasLoginMethod ? login().authenticate(exchange, exchange.response) : forbid(exchange);
    }

    boolean isInRole(User user, String role) {
        if ("*".equals(role)) return false;
        return "**".equals(role) && !roles.contains(role) || user.hasRole(role);
    }

    private static boolean forbid(Exchange exchange) {
        exchange.response.sendError(403);
        return false;
    }

    private static boolean redirectToTls(Exchange exchange) throws IOException {
        Request request = exchange.request;
        int port = request.head.port(RequestHead.TLS_PORT);
        if (port == 0) {
            exchange.response.sendError(403, "This resource is served only over TLS.");
            return false;
        }
        String query = request.getQueryString();
        String authority = request.getServerName() + (port == 443 ? "" : ":" + port);
        exchange.response.sendRedirect(
                "https://" + authority + request.getRequestURI() + (query == null ? "" : "?" + query));
        return false;
    }
}
