package serval.container;

import jakarta.servlet.ServletSecurityElement;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import serval.container.Constraints.Rule;

/**
 * The constraints that {@code @ServletSecurity} and {@code setServletSecurity} put on one servlet's patterns.
 *
 * <p>By the specification the last call wins, and else the annotation. On Tomcat the first to constrain a pattern wins, and
 * the annotation does not always count. Both readings are worked out here.
 */
final class ServletConstraints {
    private List<Rule> annotated = List.of();
    /** Null until code has set any. */
    private List<Rule> lastSet;

    private final Map<String, List<Rule>> firstSet = new HashMap<>();
    private final Set<String> addedPatterns = new HashSet<>();
    /** Those that were added when a call had taken the annotation's place. */
    private final Set<String> latePatterns = new HashSet<>();

    /** Where the servlet comes from. */
    enum Source {
        DESCRIPTOR,
        /** Its class, or an object from {@code createServlet}. */
        CODE,
        /** An object that the app made itself. */
        OBJECT
    }

    void annotate(ServletSecurityElement element) {
        annotated = Rule.allOf(element);
    }

    void set(ServletSecurityElement element, Collection<String> patterns) {
        lastSet = Rule.allOf(element);
        for (String pattern : patterns) noteSet(pattern);
    }

    void addPattern(String pattern) {
        addedPatterns.add(pattern);
        if (lastSet == null) return;
        latePatterns.add(pattern);
        noteSet(pattern);
    }

    private void noteSet(String pattern) {
        if (!lastSet.isEmpty()) firstSet.putIfAbsent(pattern, lastSet);
    }

    void applyTo(Security security, Collection<String> patterns, Source source) {
        for (String pattern : patterns) {
            if (security.declaredPatterns.contains(pattern)) continue;
            boolean isDeclared = source == Source.DESCRIPTOR && !addedPatterns.contains(pattern);
            boolean isAnnotationFirst = isDeclared || source == Source.CODE && !latePatterns.contains(pattern);
            List<Rule> onTomcat =
                    isAnnotationFirst && !annotated.isEmpty() ? annotated : firstSet.getOrDefault(pattern, List.of());
            security.add(pattern, lastSet != null ? lastSet : annotated, onTomcat);
            if (isDeclared) security.declareRolesOf(annotated);
        }
    }

    boolean isEmpty() {
        return annotated.isEmpty() && lastSet == null;
    }
}
