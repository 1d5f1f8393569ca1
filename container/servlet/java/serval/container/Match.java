package serval.container;

import jakarta.servlet.http.HttpServletMapping;
import jakarta.servlet.http.MappingMatch;

/** How a path led to a servlet. */
public final class Match implements HttpServletMapping {
    final ServletHolder servlet;
    /** The path that was mapped. It ends in a welcome file, if one was chosen. */
    final String path;

    final String servletPath;
    final String pathInfo;
    private final MappingMatch kind;
    private final String pattern;

    Match(ServletHolder servlet, MappingMatch kind, String pattern, String path) {
        this.servlet = servlet;
        this.kind = kind;
        this.pattern = pattern;
        this.path = path;
        int split = kind == MappingMatch.PATH
                ? pattern.length() - 2
                : kind == MappingMatch.CONTEXT_ROOT ? 0 : path.length();
        servletPath = path.substring(0, split);
        pathInfo = split == path.length() ? null : path.substring(split);
    }

    @Override
    public String getMatchValue() {
        if (kind == MappingMatch.EXACT) return path.substring(1);
        if (kind == MappingMatch.EXTENSION) return path.substring(1, path.length() - pattern.length() + 1);
        return kind == MappingMatch.PATH && pathInfo != null ? pathInfo.substring(1) : "";
    }

    @Override
    public String getPattern() {
        return pattern;
    }

    @Override
    public String getServletName() {
        return servlet.getName();
    }

    @Override
    public MappingMatch getMappingMatch() {
        return kind;
    }
}
