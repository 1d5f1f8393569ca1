package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.ServletResponseWrapper;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import serval.bridge.Native;
import serval.text.Paths;

/**
 * Forwards, includes, and dispatches to error pages and from asynchronous requests.
 *
 * <p>The container's wrappers go in beneath the app's, so that the target gets the very objects that the app passed.
 */
public final class Dispatcher implements RequestDispatcher {
    final Application app;
    private final ServletHolder servlet;
    /** Null for a dispatch by name, like the two after it. */
    final Match match;

    final String uri;
    final String query;

    private Dispatcher(Application app, ServletHolder servlet, Match match, String uri, String query) {
        this.app = app;
        this.servlet = servlet;
        this.match = match;
        this.uri = uri;
        this.query = query;
    }

    static Dispatcher named(Application app, ServletHolder servlet) {
        return new Dispatcher(app, servlet, null, null, null);
    }

    /** Null if the encoded path, which may have a query, is malformed, leaves the app or has no servlet. */
    static Dispatcher to(Application app, String target) {
        int fragment = target.indexOf('#');
        if (fragment >= 0) target = target.substring(0, fragment);
        int mark = target.indexOf('?');
        String encoded = mark < 0 ? target : target.substring(0, mark);
        String path = Native.canonicalize(encoded);
        if (path == null) return null;
        Match match = app.mapper.map(path);
        if (match.servlet.isAbsent()) return null;
        return new Dispatcher(
                app,
                match.servlet,
                match,
                app.context.getContextPath() + encoded,
                mark < 0 ? null : target.substring(mark + 1));
    }

    static Dispatcher relativeTo(Application app, String currentPath, String target) {
        if (target == null) return null;
        return to(
                app,
                target.startsWith("/")
                        ? target
                        : Paths.encode(currentPath.substring(0, currentPath.lastIndexOf('/') + 1)) + target);
    }

    @Override
    public void forward(ServletRequest request, ServletResponse response) throws ServletException, IOException {
        if (response.isCommitted()) {
            throw new IllegalStateException("cannot forward once the response has been committed");
        }
        response.resetBuffer();
        if (!app.dev || !app.errorPages.showsInPlaceOfForward(request, response)) {
            dispatch(DispatcherType.FORWARD, request, response);
        }
        if (request.isAsyncStarted()) return;
        if (response instanceof Response own) {
            own.output().suspended = true;
            return;
        }
        // A wrapper may hold output of its own.
        try {
            response.getWriter().close();
        } catch (IllegalStateException streamInUse) {
            response.getOutputStream().close();
        }
    }

    @Override
    public void include(ServletRequest request, ServletResponse response) throws ServletException, IOException {
        ServletResponseWrapper outer = null;
        ServletResponse inner = response;
        while (inner instanceof ServletResponseWrapper wrapper && !(inner instanceof IncludedResponse)) {
            outer = wrapper;
            inner = wrapper.getResponse();
        }
        ServletResponse included = new IncludedResponse((HttpServletResponse) inner);
        if (outer != null) outer.setResponse(included);
        try {
            dispatch(DispatcherType.INCLUDE, request, outer == null ? included : response);
        } finally {
            if (outer != null) outer.setResponse(inner);
        }
    }

    void dispatch(DispatcherType type, ServletRequest request, ServletResponse response)
            throws ServletException, IOException {
        // As on Tomcat, before the filters: one that answered in its place would make the dispatch pass for a success.
        servlet.checkAvailable();
        ServletRequestWrapper outer = null;
        ServletRequest inner = request;
        while (inner instanceof ServletRequestWrapper wrapper && !(inner instanceof DispatchedRequest)) {
            outer = wrapper;
            inner = wrapper.getRequest();
        }
        Exchange exchange = Exchange.of(inner);
        HttpServletRequest seen = (HttpServletRequest) (request instanceof HttpServletRequest ? request : inner);
        ServletRequest dispatched = new DispatchedRequest((HttpServletRequest) inner, seen, type, this);
        if (outer != null) outer.setRequest(dispatched);
        try {
            Chain chain =
                    new Chain(app.filters.select(type, match == null ? null : match.path, servlet), servlet, exchange);
            chain.doFilter(outer == null ? dispatched : request, response);
        } finally {
            // A request that went asynchronous with its wrappers keeps the paths that it had then.
            boolean kept = exchange != null
                    && exchange.request.isAsyncStarted()
                    && !exchange.async.hasOriginalRequestAndResponse();
            if (outer != null && (type == DispatcherType.INCLUDE || !kept)) outer.setRequest(inner);
        }
    }
}
