package serval.container;

import jakarta.servlet.DispatcherType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import serval.bridge.Node;
import serval.text.Paths;

/** An app's filters and valves, and which of them a dispatch passes through. */
final class Filters {
    final Map<String, FilterHolder> byName = new LinkedHashMap<>();
    /** Filters that run ahead of the security constraints. */
    final List<FilterHolder> valves = new ArrayList<>();

    private final Application app;
    private final List<Mapping> mappings = new ArrayList<>();
    /** How many mappings were added by code to come before the declared ones. */
    private int early;

    private static final class Mapping {
        FilterHolder filter;
        int dispatchers;
        String[] patterns;
        String[] servlets;
    }

    Filters(Application app) {
        this.app = app;
    }

    void declare(Node descriptor, List<Node> declaredValves) {
        for (Node declaration : descriptor.items("filters")) {
            named(declaration.text("name")).declare(declaration);
        }
        for (Node mapping : descriptor.items("filter_mappings")) {
            int dispatchers = 0;
            for (DispatcherType type : DispatcherType.values()) {
                if (List.of(mapping.texts("dispatchers")).contains(type.name())) dispatchers |= 1 << type.ordinal();
            }
            named(mapping.text("filter"))
                    .map(dispatchers, true, mapping.texts("url_patterns"), mapping.texts("servlet_names"));
        }
        for (Node declaration : declaredValves) {
            String kind = declaration.text("kind").replace("Cidr", "CIDR");
            FilterHolder valve = new FilterHolder(app, kind + "Valve");
            valve.className = Components.TOMCAT_FILTERS + kind + "Filter";
            valve.asyncSupported = true;
            valve.presetParameters(declaration.table("properties"));
            valves.add(valve);
        }
    }

    /** Registers the name if it is new. */
    FilterHolder named(String name) {
        FilterHolder filter = byName.get(name);
        if (filter == null) byName.put(name, filter = new FilterHolder(app, name));
        return filter;
    }

    void map(FilterHolder filter, int dispatchers, boolean last, String[] patterns, String[] servlets) {
        Mapping mapping = new Mapping();
        mapping.filter = filter;
        mapping.dispatchers = dispatchers;
        mapping.patterns = patterns;
        mapping.servlets = servlets;
        mappings.add(last ? mappings.size() : early++, mapping);
    }

    void start() throws StartFailure {
        for (FilterHolder valve : valves) valve.start();
        for (FilterHolder filter : byName.values()) filter.start();
    }

    void stop() {
        for (FilterHolder filter : byName.values().toArray(new FilterHolder[0])) filter.destroy();
        for (FilterHolder valve : valves) valve.destroy();
    }

    /** Those mapped by pattern, then those mapped by servlet name. The path is null for a dispatch by name. */
    List<FilterHolder> select(DispatcherType type, String path, ServletHolder servlet) {
        if (mappings.isEmpty()) return Collections.emptyList();
        List<FilterHolder> chain = new ArrayList<>();
        int bit = 1 << type.ordinal();
        for (Mapping mapping : mappings) {
            if ((mapping.dispatchers & bit) == 0) continue;
            for (String pattern : mapping.patterns) {
                boolean matches = path == null ? pattern.equals("*") : Paths.matches(pattern, path);
                if (matches && !chain.contains(mapping.filter)) chain.add(mapping.filter);
            }
        }
        for (Mapping mapping : mappings) {
            if ((mapping.dispatchers & bit) == 0) continue;
            for (String name : mapping.servlets) {
                if ((name.equals("*") || name.equals(servlet.getName())) && !chain.contains(mapping.filter)) {
                    chain.add(mapping.filter);
                }
            }
        }
        return chain;
    }
}
