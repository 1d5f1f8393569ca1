package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.UnavailableException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import serval.bridge.Log;
import serval.bridge.Native;
import serval.bridge.Node;
import serval.develop.SourceLines;
import serval.text.Refusal;

/** Turns failures and sent errors into the app's error pages, or else the server's own. */
final class ErrorPages {
    private static final String ANY = "";
    private static final int DEEPEST_CAUSE = 32;

    private final Application app;
    /** Locations by status code or exception class name. */
    private final Map<String, String> locations = new HashMap<>();

    ErrorPages(Application app, List<Node> pages) {
        this.app = app;
        for (Node page : pages) locations.put(page.text("exception", page.text("status", ANY)), page.text("location"));
    }

    void showFailure(Exchange exchange, Throwable failure) {
        Response response = exchange.response;
        log(exchange, failure);
        if (!response.reopen(true)) {
            response.output().abort();
            return;
        }
        Refusal refusal = refusalIn(exchange, failure);
        if (refusal != null) {
            response.markError(refusal.status, refusal.getMessage());
        } else if (failure instanceof UnavailableException unavailable) {
            if (unavailable.getUnavailableSeconds() > 0) {
                response.setIntHeader("Retry-After", unavailable.getUnavailableSeconds());
            }
            response.markError(unavailable.isPermanent() ? 404 : 503, null);
        } else {
            response.markError(500, null);
        }
        showError(exchange, response.getStatus() == 500 || refusal != null ? failure : null);
    }

    /** What a client brought on itself is no news to the operator. */
    void log(Exchange exchange, Throwable failure) {
        String request =
                exchange.request.getMethod() + " " + app.context.getContextPath() + exchange.request.head.path();
        boolean isClientsFault = failure instanceof UnavailableException
                || failure instanceof Events.Disconnected
                || refusalIn(exchange, failure) != null
                || cause(failure, IOException.class) != null
                        && exchange.response.output().hasFailed();
        if (isClientsFault) app.log.debug(request + ": " + failure);
        else app.log.error(request + " failed", failure);
    }

    private static Refusal refusalIn(Exchange exchange, Throwable failure) {
        Refusal refusal = cause(failure, Refusal.class);
        IOException reading = exchange.request.readFailure();
        if (refusal != null || reading == null || cause(failure, IOException.class) == null) return refusal;
        return reading instanceof SocketTimeoutException
                ? new Refusal(408, "The body took too long.")
                : new Refusal(400, "The body is malformed or cut short.");
    }

    private static <T> T cause(Throwable failure, Class<T> kind) {
        for (int depth = 0; failure != null && depth < DEEPEST_CAUSE; depth++, failure = failure.getCause()) {
            if (kind.isInstance(failure)) return kind.cast(failure);
        }
        return null;
    }

    /** @param failure null if the app has called {@code sendError} */
    void showError(Exchange exchange, Throwable failure) {
        Response response = exchange.response;
        int status = response.getStatus();
        String message = response.errorMessage();
        Throwable shown = failure;
        String location = locationFor(failure);
        if (failure instanceof ServletException wrapper && wrapper.getRootCause() != null) {
            shown = wrapper.getRootCause();
            if (location == null) location = locationFor(shown);
        }
        if (location == null) location = locations.getOrDefault(Integer.toString(status), locations.get(ANY));
        Dispatcher page = location == null ? null : Dispatcher.to(app, location);
        if (page != null && response.reopen(false)) {
            describe(exchange, status, failure == null ? message : failure.getMessage(), shown);
            try {
                exchange.isInErrorPage = true;
                page.dispatch(DispatcherType.ERROR, exchange.request, response);
                if (!response.isErrorPending()) return;
                app.log.warn("the error page " + location + " answered with status " + response.getStatus());
            } catch (Throwable second) {
                // A page that needs the session fails as the request did.
                if (exchange.sessionFailure(false) == null) {
                    app.log.error("the error page " + location + " failed", second);
                }
            } finally {
                exchange.isInErrorPage = false;
            }
        }
        showOwnPage(exchange, status, message, failure);
    }

    private String locationFor(Throwable failure) {
        for (Class<?> type = failure == null ? null : failure.getClass(); type != null; type = type.getSuperclass()) {
            String location = locations.get(type.getName());
            if (location != null) return location;
        }
        return null;
    }

    private static void describe(Exchange exchange, int status, String message, Throwable failure) {
        Request request = exchange.request;
        request.setAttribute(RequestDispatcher.ERROR_STATUS_CODE, status);
        request.setAttribute(RequestDispatcher.ERROR_MESSAGE, message == null ? "" : message);
        request.setAttribute(RequestDispatcher.ERROR_METHOD, request.getMethod());
        request.setAttribute(RequestDispatcher.ERROR_REQUEST_URI, request.getRequestURI());
        request.setAttribute(RequestDispatcher.ERROR_QUERY_STRING, request.getQueryString());
        request.setAttribute(RequestDispatcher.ERROR_SERVLET_NAME, exchange.match.getServletName());
        if (failure == null) return;
        request.setAttribute(RequestDispatcher.ERROR_EXCEPTION, failure);
        request.setAttribute(RequestDispatcher.ERROR_EXCEPTION_TYPE, failure.getClass());
    }

    /** The stack trace, after the source lines if the app is a project. */
    private String detail(Throwable failure) {
        return sourceLines(failure) + Log.stackTrace(failure);
    }

    String sourceLines(Throwable failure) {
        return app.dev ? SourceLines.of(failure, app.model.texts("source_roots")) : "";
    }

    /**
     * Spring Boot catches an exception itself and forwards to a page that says nothing of it. For a browser, and an
     * exception from the project's sources, this writes the server's page instead and returns true.
     */
    boolean showsInPlaceOfForward(ServletRequest request, ServletResponse response) throws IOException {
        if (request.getDispatcherType() == DispatcherType.ERROR
                || !(request.getAttribute(RequestDispatcher.ERROR_EXCEPTION) instanceof Throwable failure)
                || !(request instanceof HttpServletRequest http)
                || !String.valueOf(http.getHeader("Accept")).contains("text/html")
                || !(response instanceof HttpServletResponse answer)
                || answer.getStatus() != 500
                || sourceLines(failure).isEmpty()) {
            return false;
        }
        answer.reset();
        answer.setStatus(500);
        answer.setContentType("text/html;charset=utf-8");
        answer.getOutputStream().write(Native.errorPage(500, "", detail(failure)));
        return true;
    }

    private void showOwnPage(Exchange exchange, int status, String message, Throwable failure) {
        Response response = exchange.response;
        if (!response.reopen(false)) {
            response.output().abort();
            return;
        }
        response.setStatus(status);
        if (status < 400) return;
        response.setContentType("text/html;charset=utf-8");
        try {
            String detail = app.dev && failure != null ? detail(failure) : "";
            response.output().write(Native.errorPage(status, message == null ? "" : message, detail));
        } catch (IOException gone) {
            log(exchange, gone);
        }
    }
}
