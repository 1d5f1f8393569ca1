package serval.container;

import jakarta.servlet.HttpConstraintElement;
import jakarta.servlet.HttpMethodConstraintElement;
import jakarta.servlet.ServletSecurityElement;
import jakarta.servlet.annotation.ServletSecurity.EmptyRoleSemantic;
import jakarta.servlet.annotation.ServletSecurity.TransportGuarantee;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import serval.text.Paths;

/**
 * Security constraints by URL pattern, and which of them apply to a request. Where section 13.8 of the specification and
 * Tomcat choose differently, the stricter choice holds.
 */
final class Constraints {
    private static final List<Rule> DENIAL = List.of(new Rule(List.of(), true, List.of(), false));

    private final Map<String, List<Rule>> byPattern = new HashMap<>();
    private final boolean deniesUncovered;

    /**
     * @param methods those covered or, if {@code inverted}, those not covered
     * @param roles null lets everyone in, and an empty list nobody
     */
    record Rule(Collection<String> methods, boolean inverted, List<String> roles, boolean confidential) {
        static List<Rule> allOf(ServletSecurityElement element) {
            List<Rule> rules = new ArrayList<>();
            Rule general = of(element, element.getMethodNames(), true);
            // One that asks for nothing leaves its methods uncovered (section 13.4.1).
            if (general.roles != null || general.confidential) rules.add(general);
            for (HttpMethodConstraintElement method : element.getHttpMethodConstraints()) {
                rules.add(of(method, List.of(method.getMethodName()), false));
            }
            return rules;
        }

        private static Rule of(HttpConstraintElement element, Collection<String> methods, boolean inverted) {
            List<String> allowed = List.of(element.getRolesAllowed());
            boolean isOpen = allowed.isEmpty() && element.getEmptyRoleSemantic() == EmptyRoleSemantic.PERMIT;
            boolean confidential = element.getTransportGuarantee() == TransportGuarantee.CONFIDENTIAL;
            return new Rule(methods, inverted, isOpen ? null : allowed, confidential);
        }
    }

    Constraints(boolean deniesUncovered) {
        this.deniesUncovered = deniesUncovered;
    }

    void add(String pattern, List<Rule> rules) {
        if (rules.isEmpty()) return;
        if (!byPattern.containsKey(pattern)) byPattern.put(pattern, new ArrayList<>());
        byPattern.get(pattern).addAll(rules);
    }

    Set<String> patterns() {
        return byPattern.keySet();
    }

    /**
     * Adds the groups of rules that the request must satisfy, each by itself.
     *
     * @param mappedPath the path with its welcome file, if it has one
     */
    void select(String path, String mappedPath, String method, List<List<Rule>> groups) {
        if (byPattern.isEmpty()) return;
        // A folder's own constraint holds beside that of its welcome file.
        if (!path.equals(mappedPath)) addGroup(covering(exact(path), method), groups);
        addGroup(best(mappedPath, method), groups);
        // Tomcat takes the default pattern for an exact one of the root.
        if (mappedPath.equals("/") && byPattern.containsKey("/")) {
            List<Rule> both = covering(byPattern.get("/"), method);
            both.addAll(covering(exact("/"), method));
            addGroup(both, groups);
        }
    }

    /** Whether any pattern matches the path, whatever the method. */
    boolean concerns(String path) {
        return !byPattern.isEmpty() && (exact(path) != null || longestPrefix(path) != null || byType(path) != null);
    }

    /** Whether some user or method may be kept from the path. */
    boolean restricts(String path) {
        if (deniesUncovered) return concerns(path);
        if (byPattern.isEmpty()) return false;
        if (exact(path) != null) return namesRoles(exact(path));
        return namesRoles(longestPrefix(path)) || namesRoles(byType(path));
    }

    private static boolean namesRoles(List<Rule> rules) {
        for (int i = 0; rules != null && i < rules.size(); i++) {
            if (rules.get(i).roles != null) return true;
        }
        return false;
    }

    private static void addGroup(List<Rule> group, List<List<Rule>> groups) {
        if (!group.isEmpty()) groups.add(group);
    }

    /** As on Tomcat, a method that the best path prefix leaves uncovered falls to the extension or the default. */
    private List<Rule> best(String path, String method) {
        List<Rule> exact = exact(path);
        if (exact != null) return covering(exact, method);
        List<Rule> ofPrefix = covering(longestPrefix(path), method);
        return ofPrefix.isEmpty() ? covering(byType(path), method) : ofPrefix;
    }

    private List<Rule> exact(String path) {
        return byPattern.get(path.equals("/") ? "" : path);
    }

    private List<Rule> longestPrefix(String path) {
        List<Rule> found = null;
        for (int end = path.length(); found == null && end >= 0; end = path.lastIndexOf('/', end - 1)) {
            found = byPattern.get(path.substring(0, end) + "/*");
        }
        return found;
    }

    private List<Rule> byType(String path) {
        String extension = Paths.extension(path);
        List<Rule> found = extension == null || extension.isEmpty() ? null : byPattern.get("*." + extension);
        return found != null ? found : byPattern.get("/");
    }

    /** @param candidates the rules of one pattern, or null */
    private List<Rule> covering(List<Rule> candidates, String method) {
        List<Rule> applying = new ArrayList<>();
        if (candidates == null) return applying;
        for (Rule rule : candidates) {
            if (rule.methods.contains(method) != rule.inverted) applying.add(rule);
        }
        if (applying.isEmpty() && deniesUncovered) applying.addAll(DENIAL);
        return applying;
    }
}
