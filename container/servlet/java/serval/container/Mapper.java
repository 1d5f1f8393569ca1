package serval.container;

import jakarta.servlet.http.MappingMatch;
import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import serval.text.Paths;

/** Finds the servlet for a path, by chapter 12 of the specification, and welcome files by chapter 10. */
final class Mapper {
    /** Finding a welcome file takes several looks at the disk, so a busy folder reuses the answer for this long. */
    private static final long WELCOME_NANOS = 100_000_000;

    private final Resources resources;
    private final String[] welcomeFiles;
    private final Map<String, ServletHolder> byPattern = new LinkedHashMap<>();
    private final Set<String> replaceable = new HashSet<>();
    private final Map<String, Match> exact = new HashMap<>();
    /** Patterns like {@code /a/*}, longest first. */
    private final List<String> prefixes = new ArrayList<>();
    private final Welcome[] recentWelcomes = new Welcome[64];

    private record Welcome(String folder, Match match, long foundAt) {}

    Mapper(Resources resources, String[] welcomeFiles) {
        this.resources = resources;
        this.welcomeFiles =
                welcomeFiles.length > 0 ? welcomeFiles : new String[] {"index.html", "index.htm", "index.jsp"};
    }

    void add(String pattern, ServletHolder servlet) {
        Arrays.fill(recentWelcomes, null);
        replaceable.remove(pattern);
        boolean isNew = byPattern.put(pattern, servlet) == null;
        if (pattern.isEmpty()) {
            exact.put("/", new Match(servlet, MappingMatch.CONTEXT_ROOT, pattern, "/"));
        } else if (pattern.endsWith("/*")) {
            int place = 0;
            while (place < prefixes.size() && prefixes.get(place).length() > pattern.length()) place++;
            if (isNew) prefixes.add(place, pattern);
        } else if (!pattern.equals("/") && !pattern.startsWith("*.")) {
            exact.put(pattern, new Match(servlet, MappingMatch.EXACT, pattern, pattern));
        }
    }

    /** Adds one of the container's own mappings, which an app may take for another servlet. */
    void addReplaceable(String pattern, ServletHolder servlet) {
        add(pattern, servlet);
        replaceable.add(pattern);
    }

    boolean isTakenFrom(String pattern, ServletHolder servlet) {
        return byPattern.getOrDefault(pattern, servlet) != servlet && !replaceable.contains(pattern);
    }

    List<String> patternsOf(ServletHolder servlet) {
        List<String> patterns = new ArrayList<>();
        for (Map.Entry<String, ServletHolder> entry : byPattern.entrySet()) {
            if (entry.getValue() == servlet) patterns.add(entry.getKey());
        }
        return patterns;
    }

    /** @param path canonical, and starting with a slash */
    Match map(String path) {
        Match match = byPath(path);
        if (match == null && path.endsWith("/")) match = recentWelcome(path);
        return match != null ? match : byType(path);
    }

    /** Whether a welcome file after "/" or "./" leads from the folder to the path. Tomcat serves it even in WEB-INF. */
    boolean publishes(String folder, String path) {
        for (String name : welcomeFiles) {
            boolean isMarked = name.startsWith("/") || name.startsWith("./");
            if (isMarked && path.equals(Paths.normalize(folder + name))) return true;
        }
        return false;
    }

    private Match byPath(String path) {
        Match match = exact.get(path);
        for (int i = 0; match == null && i < prefixes.size(); i++) {
            String pattern = prefixes.get(i);
            if (!Paths.isWithin(path, pattern, pattern.length() - 2)) continue;
            // The pattern of a JSP property group makes pages of the files below it, and leaves folders to their
            // welcome files.
            if (!replaceable.contains(pattern))
                match = new Match(byPattern.get(pattern), MappingMatch.PATH, pattern, path);
            else if (!path.endsWith("/")) match = new Match(byPattern.get(pattern), MappingMatch.EXACT, path, path);
        }
        return match;
    }

    private Match byType(String path) {
        String extension = Paths.extension(path);
        ServletHolder servlet = extension == null ? null : byPattern.get("*." + extension);
        if (servlet != null) return new Match(servlet, MappingMatch.EXTENSION, "*." + extension, path);
        return new Match(byPattern.get("/"), MappingMatch.DEFAULT, "/", path);
    }

    private Match recentWelcome(String folder) {
        int index = folder.hashCode() & (recentWelcomes.length - 1);
        Welcome known = recentWelcomes[index];
        long now = System.nanoTime();
        if (known == null || now - known.foundAt > WELCOME_NANOS || !known.folder.equals(folder)) {
            known = new Welcome(folder, welcome(folder), now);
            recentWelcomes[index] = known;
        }
        return known.match;
    }

    private Match welcome(String folder) {
        Match withoutFile = null;
        for (String name : welcomeFiles) {
            String path = Paths.normalize(folder + name);
            if (path == null) continue;
            Match match = byPath(path);
            if (match != null && !match.servlet.getName().equals("jsp")) return match;
            if (match == null) match = byType(path);
            File file = resources.find(path);
            if (file != null && file.isFile()) return match;
            boolean needsNoFile = match.getMappingMatch() == MappingMatch.EXTENSION
                    && !match.servlet.getName().equals("jsp");
            if (withoutFile == null && needsNoFile) withoutFile = match;
        }
        return withoutFile;
    }
}
