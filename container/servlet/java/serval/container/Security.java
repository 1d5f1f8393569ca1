package serval.container;

import jakarta.servlet.HttpConstraintElement;
import jakarta.servlet.HttpMethodConstraintElement;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletSecurityElement;
import jakarta.servlet.annotation.ServletSecurity.EmptyRoleSemantic;
import jakarta.servlet.annotation.ServletSecurity.TransportGuarantee;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import serval.bridge.Node;
import serval.session.User;
import serval.text.Paths;

/** An app's security constraints, combined and applied by section 13.8 of the specification. */
final class Security {
    final Set<String> roles = new HashSet<>();
    /** The patterns that the descriptor constrains. Annotations and code have no say over them. */
    final Set<String> declaredPatterns = new HashSet<>();

    private final Application app;
    private final Node config;
    private final boolean hasLoginMethod;
    private final Map<String, List<Rule>> rules = new HashMap<>();
    private volatile Login login;

    /**
     * @param methods those covered or, if {@code inverted}, those not covered
     * @param roles null lets everyone in, and an empty list nobody
     */
    private record Rule(Collection<String> methods, boolean inverted, List<String> roles, boolean confidential) {}

    Security(Application app, Node config) {
        this.app = app;
        this.config = config;
        hasLoginMethod = config.get("login").text("method") != null;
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
                for (String pattern : collection.texts("url_patterns")) add(pattern, rule);
            }
        }
        declaredPatterns.addAll(rules.keySet());
    }

    private void add(String pattern, Rule rule) {
        if (!rules.containsKey(pattern)) rules.put(pattern, new ArrayList<>());
        rules.get(pattern).add(rule);
    }

    void add(ServletSecurityElement element, Collection<String> patterns) {
        for (String pattern : patterns) {
            if (declaredPatterns.contains(pattern)) continue;
            add(pattern, rule(element, element.getMethodNames(), true));
            for (HttpMethodConstraintElement method : element.getHttpMethodConstraints()) {
                add(pattern, rule(method, List.of(method.getMethodName()), false));
            }
        }
    }

    private Rule rule(HttpConstraintElement element, Collection<String> methods, boolean inverted) {
        List<String> allowed = List.of(element.getRolesAllowed());
        for (String role : allowed) {
            if (!role.equals("**")) roles.add(role);
        }
        boolean isOpen = allowed.isEmpty() && element.getEmptyRoleSemantic() == EmptyRoleSemantic.PERMIT;
        return new Rule(
                methods,
                inverted,
                isOpen ? null : allowed,
                element.getTransportGuarantee() == TransportGuarantee.CONFIDENTIAL);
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
        if (hasLoginMethod && login().takesForm(exchange, path)) return false;
        if (hasLoginMethod && (!app.sharesSessions || asksForRoles(path) || asksForRoles(exchange.match.path))) {
            login().resume(exchange, path);
        }
        if (rules.isEmpty()) return true;
        // A folder's own constraint holds beside that of its welcome file.
        List<Rule> ofFolder = path.equals(exchange.match.path) ? null : rules.get(path.equals("/") ? "" : path);
        return admits(exchange, ofFolder) && admits(exchange, rulesFor(exchange.match.path));
    }

    private boolean asksForRoles(String path) {
        List<Rule> found = rulesFor(path);
        for (int i = 0; found != null && i < found.size(); i++) {
            if (found.get(i).roles != null) return true;
        }
        return false;
    }

    /** Whether no constraint has a say in requests for the path. */
    boolean ignores(String path, String mappedPath) {
        return rules.isEmpty() || rulesFor(path) == null && rulesFor(mappedPath) == null;
    }

    /** Those of the pattern that matches best, as for servlets. */
    private List<Rule> rulesFor(String path) {
        List<Rule> found = rules.get(path.equals("/") ? "" : path);
        for (int end = path.length(); found == null && end >= 0; end = path.lastIndexOf('/', end - 1)) {
            found = rules.get(path.substring(0, end) + "/*");
        }
        String extension = found == null ? Paths.extension(path) : null;
        if (extension != null) found = rules.get("*." + extension);
        return found != null ? found : rules.get("/");
    }

    private boolean admits(Exchange exchange, List<Rule> candidates) throws ServletException, IOException {
        if (candidates == null) return true;
        Request request = exchange.request;
        List<Rule> applying = covering(candidates, request.getMethod());
        if (applying.isEmpty()) return !config.flag("deny_uncovered_methods") || forbid(exchange);
        boolean isOpen = false;
        boolean confidential = true;
        List<String> allowed = new ArrayList<>();
        for (Rule rule : applying) {
            if (rule.roles == null) isOpen = true;
            else if (!allowed.addAll(rule.roles)) return forbid(exchange);
            confidential &= rule.confidential;
        }
        if (confidential && !request.isSecure()) return redirectToTls(exchange);
        if (isOpen || hasLoginMethod && login().isOwnPage(exchange.match.path)) return true;
        exchange.response.setHeader("Cache-Control", "private");
        if (request.user() == null && !hasLoginMethod) return forbid(exchange);
        if (request.user() == null && !login().authenticate(exchange, exchange.response)) return false;
        if (allowed.contains("*")) allowed.addAll(roles);
        for (String role : allowed) {
            if (isInRole(request.user(), role)) return true;
        }
        return forbid(exchange);
    }

    private static List<Rule> covering(List<Rule> candidates, String method) {
        List<Rule> applying = new ArrayList<>();
        for (Rule rule : candidates) {
            if (rule.methods.contains(method) != rule.inverted) applying.add(rule);
        }
        return applying;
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
