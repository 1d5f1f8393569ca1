package serval.websocket;

import jakarta.websocket.DeploymentException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;

/** Finds the endpoint for a path. Of two templates that match, the one with the leftmost literal segment wins. */
final class Routes {
    /** Sorts after every literal, so that the first match in order is the best. */
    private static final String ANY = "\uffff";

    private record Route(String[] segments, Deployment deployment, boolean wasScanned) {}

    /** By template, with {@link #ANY} for each variable. */
    private final Map<String, Route> routes = new ConcurrentSkipListMap<>();

    synchronized void add(Deployment deployment, boolean wasScanned) throws DeploymentException {
        String template = deployment.config().getPath();
        Class<?> type = deployment.config().getEndpointClass();
        String[] segments = template.split("/", -1);
        String[] shape = segments.clone();
        Set<String> variables = new HashSet<>();
        boolean isValid = template.startsWith("/") && !template.contains("//");
        for (int i = 0; i < segments.length; i++) {
            String name = variable(segments[i]);
            String literal = name == null ? segments[i] : name;
            isValid &=
                    !literal.contains("{") && !literal.contains("}") && !literal.equals(".") && !literal.equals("..");
            isValid &= name == null || variables.add(name);
            if (name != null) shape[i] = ANY;
        }
        if (!isValid) {
            throw new DeploymentException(
                    type.getName() + " has the path " + template + ", but needs one like /chat/{room}");
        }
        String key = String.join("/", shape);
        Route earlier = routes.get(key);
        // Frameworks register again, with their own configurator, what the scan has found.
        if (earlier != null
                && !(earlier.wasScanned && earlier.deployment.config().getEndpointClass() == type)) {
            throw new DeploymentException(type.getName() + " and "
                    + earlier.deployment.config().getEndpointClass().getName() + " both have the path " + template);
        }
        routes.put(key, new Route(segments, deployment, wasScanned));
    }

    /** Null if there is none. Puts the values of the template's variables into {@code parameters}. */
    Deployment find(String path, Map<String, String> parameters) {
        String[] given = path.split("/", -1);
        for (Route route : routes.values()) {
            if (matches(route.segments, given, parameters)) return route.deployment;
            parameters.clear();
        }
        return null;
    }

    private static boolean matches(String[] template, String[] given, Map<String, String> parameters) {
        if (template.length != given.length) return false;
        for (int i = 0; i < given.length; i++) {
            String name = variable(template[i]);
            if (name == null ? !template[i].equals(given[i]) : given[i].isEmpty()) return false;
            if (name != null) parameters.put(name, given[i]);
        }
        return true;
    }

    private static String variable(String segment) {
        return segment.length() > 2 && segment.startsWith("{") && segment.endsWith("}")
                ? segment.substring(1, segment.length() - 1)
                : null;
    }
}
