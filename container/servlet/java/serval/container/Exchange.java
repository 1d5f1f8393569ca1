package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletRequestWrapper;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpUpgradeHandler;
import java.io.IOException;
import java.util.List;
import serval.bridge.Native;
import serval.session.HeldElsewhere;
import serval.text.Refusal;

/**
 * One request from its arrival to the end of its response. Nothing is reused for the next, so late calls harm no other.
 */
final class Exchange {
    final Application app;
    final long id;
    final Request request;
    final Response response;
    Match match;
    /** The outermost filter or servlet now running that does not support asynchronous processing. */
    Holder<?> asyncObstacle;

    volatile Async async;
    HttpUpgradeHandler upgradeHandler;
    /** Whether nothing but the servlet had a part in the request, so that a static file can be sent without the app. */
    boolean isPlain;

    boolean isInErrorPage;
    /** Null until the request shows or asks for a session. */
    private SessionTracking tracking;

    private boolean announced;

    Exchange(Application app, long id, byte[] head) {
        this.app = app;
        this.id = id;
        request = new Request(this, new RequestHead(head));
        response = new Response(this);
    }

    /** The exchange behind a request and its wrappers, or null if the request is not the container's. */
    static Exchange of(ServletRequest request) {
        while (request instanceof ServletRequestWrapper wrapper) request = wrapper.getRequest();
        return request instanceof Request own ? own.exchange : null;
    }

    /** Returns whether the exchange is over. */
    boolean serve() {
        Throwable failure = null;
        try {
            String path = request.head.path();
            match = app.mapper.map(path.isEmpty() ? "/" : path);
            if (request.head.mayNameSession() && isForwarded()) return false;
            dispatch(path);
        } catch (Throwable thrown) {
            failure = thrown;
        }
        boolean wasAsync = async != null;
        if (!wasAsync) report(failure);
        // An error page may go asynchronous too.
        if (async != null) {
            async.firstDispatchReturned(wasAsync ? failure : null);
            return false;
        }
        return finish(failure == null);
    }

    /** Whether the connection is to be upgraded when the request is complete. */
    boolean isSwitching() {
        return upgradeHandler != null
                && response.getStatus() == 101
                && !response.output().isCommitted();
    }

    /** Secures the request's session for this generation, or else passes the request to the one that is using it. */
    private boolean isForwarded() {
        if (!app.sharesSessions && !app.sessions.entersEagerly()) return false;
        try {
            tracking().arrive();
            return false;
        } catch (HeldElsewhere elsewhere) {
            tracking.release();
            Native.forward(id, elsewhere.generation, request.head.path(), request.head.bytes);
            return true;
        }
    }

    private void dispatch(String path) throws ServletException, IOException {
        if (app.listeners.watchRequests()) {
            announced = true;
            app.listeners.requestInitialized(request);
        }
        if (app.filters.valves.isEmpty()) {
            admit(path);
            return;
        }
        new Chain(app.filters.valves, null, this) {
            @Override
            void arrive(ServletRequest unchanged, ServletResponse alsoUnchanged) throws IOException, ServletException {
                admit(path);
            }
        }.doFilter(request, response);
    }

    private void admit(String path) throws ServletException, IOException {
        if (path.isEmpty()) {
            Response.redirectToFolder(response, app.context.getContextPath(), request.getQueryString());
        } else if (isPrivate(path) || isPrivate(match.path) && !app.mapper.publishes(path, match.path)) {
            response.sendError(404);
        } else if (app.security.admits(this, path)) {
            // Not even a filter may answer for a servlet that is disabled.
            if (!match.servlet.enabled) {
                response.sendError(404);
                return;
            }
            List<FilterHolder> filters = app.filters.select(DispatcherType.REQUEST, match.path, match.servlet);
            isPlain = filters.isEmpty() && app.filters.valves.isEmpty() && !announced;
            new Chain(filters, match.servlet, this).doFilter(request, response);
        }
    }

    private static boolean isPrivate(String path) {
        return isFolder(path, "/WEB-INF") || isFolder(path, "/META-INF");
    }

    private static boolean isFolder(String path, String folder) {
        int length = folder.length();
        return (path.length() == length || path.length() > length && path.charAt(length) == '/')
                && path.regionMatches(true, 0, folder, 0, length);
    }

    /** Shows the error page for a failure, or for an error that the app has sent. */
    void report(Throwable failure) {
        if (failure != null) app.errorPages.showFailure(this, failure);
        else if (response.isErrorPending()) app.errorPages.showError(this, null);
    }

    /** Ends the response, or else switches protocols. Returns whether the exchange is over. */
    boolean finish(boolean maySwitch) {
        release();
        response.output().takeOver();
        if (maySwitch && isSwitching() && sessionFailure(false) == null) {
            new Upgrade(this).start();
            return false;
        }
        try {
            response.output().finish();
        } catch (IOException | RuntimeException failure) {
            app.errorPages.log(this, failure);
        }
        response.output().disconnect();
        return true;
    }

    /** Comes before the end of the response: the client's next request must find this one's effects complete. */
    private void release() {
        if (announced) app.listeners.requestDestroyed(request);
        if (tracking != null) tracking.release();
        request.deleteParts();
    }

    SessionTracking tracking() {
        if (tracking == null) tracking = new SessionTracking(this);
        return tracking;
    }

    /** Saves the request's shared session, if it uses one. Returns why the request must fail, or null. */
    Refusal sessionFailure(boolean thoroughly) {
        return tracking == null || !app.sharesSessions ? null : tracking.save(thoroughly);
    }

    /** The cookie of a session that this request has made, which outlives a reset of the response. */
    void restoreSessionCookie() {
        if (tracking != null) tracking.resendCookie();
    }
}
