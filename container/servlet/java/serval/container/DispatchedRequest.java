package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.http.HttpServletMapping;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import serval.text.Parameters;

/** A request as the target of a dispatch sees it. */
public final class DispatchedRequest extends HttpServletRequestWrapper {
    private static final String[] FORWARD = names("forward");
    private static final String[] INCLUDE = names("include");
    private static final String[] ASYNC = names("async");

    private final DispatcherType type;
    private final Dispatcher target;
    /** Whether the path methods tell of the target. An include and a dispatch by name leave them as they were. */
    private final boolean moved;
    /** Attributes that hold for this dispatch only. A null value hides one of an outer dispatch. */
    private final Map<String, Object> own = new HashMap<>();

    private Map<String, String[]> parameters;

    /** @param seen the request with the app's wrappers, as the dispatching servlet saw it */
    DispatchedRequest(HttpServletRequest request, HttpServletRequest seen, DispatcherType type, Dispatcher target) {
        super(request);
        this.type = type;
        this.target = target;
        Match match = target.match;
        moved = match != null && type != DispatcherType.INCLUDE;
        if (moved) {
            set(INCLUDE, new Object[INCLUDE.length]);
            String[] names = type == DispatcherType.ASYNC ? ASYNC : FORWARD;
            if (seen.getAttribute(names[0]) == null) {
                set(
                        names,
                        seen.getRequestURI(),
                        seen.getContextPath(),
                        seen.getServletPath(),
                        seen.getPathInfo(),
                        seen.getQueryString(),
                        seen.getHttpServletMapping());
            }
        } else if (match != null) {
            set(
                    INCLUDE,
                    target.uri,
                    target.app.context.getContextPath(),
                    match.servletPath,
                    match.pathInfo,
                    target.query,
                    match);
        }
    }

    private static String[] names(String kind) {
        String[] names = {"request_uri", "context_path", "servlet_path", "path_info", "query_string", "mapping"};
        for (int i = 0; i < names.length; i++) names[i] = "jakarta.servlet." + kind + "." + names[i];
        return names;
    }

    private void set(String[] names, Object... values) {
        for (int i = 0; i < names.length; i++) own.put(names[i], values[i]);
    }

    @Override
    public DispatcherType getDispatcherType() {
        return type;
    }

    @Override
    public String getMethod() {
        return type == DispatcherType.ERROR ? "GET" : super.getMethod();
    }

    @Override
    public Object getAttribute(String given) {
        String name = target.app.extensions.attributeName(given);
        return own.containsKey(name) ? own.get(name) : super.getAttribute(name);
    }

    @Override
    public void setAttribute(String name, Object value) {
        if (own.containsKey(name)) own.put(name, value);
        else super.setAttribute(name, value);
    }

    @Override
    public void removeAttribute(String name) {
        if (own.containsKey(name)) own.put(name, null);
        else super.removeAttribute(name);
    }

    @Override
    public Enumeration<String> getAttributeNames() {
        Set<String> names = new LinkedHashSet<>(Collections.list(super.getAttributeNames()));
        for (Map.Entry<String, Object> entry : own.entrySet()) {
            if (entry.getValue() == null) names.remove(entry.getKey());
            else names.add(entry.getKey());
        }
        return Collections.enumeration(names);
    }

    /** Those of the dispatch's query come first. */
    @Override
    public Map<String, String[]> getParameterMap() {
        if (target.query == null) return super.getParameterMap();
        if (parameters == null) {
            Parameters merged = new Parameters(Integer.MAX_VALUE);
            merged.addQuery(target.query);
            for (Map.Entry<String, String[]> entry : super.getParameterMap().entrySet()) {
                for (String value : entry.getValue()) merged.add(entry.getKey(), value);
            }
            parameters = merged.toMap();
        }
        return parameters;
    }

    @Override
    public String getParameter(String name) {
        String[] values = getParameterValues(name);
        return values == null ? null : values[0];
    }

    @Override
    public String[] getParameterValues(String name) {
        return target.query == null
                ? super.getParameterValues(name)
                : getParameterMap().get(name);
    }

    @Override
    public Enumeration<String> getParameterNames() {
        return Collections.enumeration(getParameterMap().keySet());
    }

    @Override
    public RequestDispatcher getRequestDispatcher(String path) {
        return target.match == null
                ? super.getRequestDispatcher(path)
                : Dispatcher.relativeTo(target.app, target.match.path, path);
    }

    @Override
    public String getContextPath() {
        return moved ? target.app.context.getContextPath() : super.getContextPath();
    }

    @Override
    public String getRequestURI() {
        return moved ? target.uri : super.getRequestURI();
    }

    @Override
    public StringBuffer getRequestURL() {
        return moved ? new StringBuffer(Endpoints.origin(this)).append(target.uri) : super.getRequestURL();
    }

    @Override
    public String getQueryString() {
        return moved && target.query != null ? target.query : super.getQueryString();
    }

    @Override
    public String getServletPath() {
        return moved ? target.match.servletPath : super.getServletPath();
    }

    @Override
    public String getPathInfo() {
        return moved ? target.match.pathInfo : super.getPathInfo();
    }

    @Override
    public String getPathTranslated() {
        return target.app.context.getRealPath(getPathInfo());
    }

    @Override
    public HttpServletMapping getHttpServletMapping() {
        return moved ? target.match : super.getHttpServletMapping();
    }
}
