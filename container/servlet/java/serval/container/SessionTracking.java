package serval.container;

import java.net.MalformedURLException;
import java.net.URL;
import java.util.List;
import serval.session.Session;
import serval.text.Cookies;
import serval.text.Paths;

/** Ties one request to its session, by cookie or by path parameter. */
final class SessionTracking {
    private final Exchange exchange;
    private final SessionSettings settings;
    private final long began = System.currentTimeMillis();
    private String requestedId;
    private boolean fromCookie;
    private Session session;
    private boolean cookieSent;
    private boolean released;

    SessionTracking(Exchange exchange) {
        this.exchange = exchange;
        settings = exchange.app.sessionSettings;
        RequestHead head = exchange.request.head;
        if (!head.mayNameSession()) return;
        // Apps at enclosing paths may have set cookies of the same name.
        List<String> cookies = settings.byCookie ? Cookies.pairs(head.headers("cookie")) : List.of();
        for (int i = 0; session == null && i < cookies.size(); i += 2) {
            if (cookies.get(i).equals(settings.cookieName())) offer(cookies.get(i + 1));
        }
        fromCookie = requestedId != null;
        String uri = exchange.request.getRequestURI();
        String marker = ";" + settings.pathParameterName() + "=";
        int start = settings.byUrl && !fromCookie ? uri.indexOf(marker) : -1;
        if (start < 0) return;
        int end = start += marker.length();
        while (end < uri.length() && uri.charAt(end) != ';' && uri.charAt(end) != '/') end++;
        offer(uri.substring(start, end));
    }

    private void offer(String id) {
        session = exchange.app.sessions.enter(id);
        if (session != null || requestedId == null) requestedId = id;
    }

    String requestedId() {
        return requestedId;
    }

    boolean isFromCookie() {
        return fromCookie;
    }

    /** Null if the request has no valid session. */
    Session session() {
        return session != null && session.isValid() ? session : null;
    }

    Session sessionOrNew() {
        if (session() != null) return session;
        if (released) throw new IllegalStateException("the request has ended");
        if (settings.byCookie && exchange.response.output().isCommitted()) {
            throw new IllegalStateException("cannot create a session once the response has been committed");
        }
        Session ended = session;
        session = exchange.app.sessions.create(settings.timeoutSeconds());
        if (ended != null) ended.leave(began);
        sendCookie();
        return session;
    }

    String changeId() {
        if (session() == null) throw new IllegalStateException("the request has no session");
        boolean wasRequested = session.getId().equals(requestedId);
        exchange.app.sessions.changeId(session);
        if (wasRequested) requestedId = session.getId();
        sendCookie();
        return session.getId();
    }

    private void sendCookie() {
        cookieSent = settings.byCookie;
        resendCookie();
    }

    void resendCookie() {
        if (cookieSent && session() != null) {
            exchange.response.replaceCookie(settings.cookie(session.getId(), exchange.request.isSecure()));
        }
    }

    void release() {
        if (session != null && !released) session.leave(began);
        released = true;
    }

    /** Adds the session's id to a URL within the app, unless the client is known to return the cookie. */
    String encode(String url) {
        if (!settings.byUrl || fromCookie || session() == null || url.startsWith("#")) return url;
        String parameter = ";" + settings.pathParameterName() + "=" + session.getId();
        if (url.contains(parameter)) return url;
        int end = 0;
        while (end < url.length() && url.charAt(end) != '?' && url.charAt(end) != '#') end++;
        Request request = exchange.request;
        try {
            URL here = new URL(request.getRequestURL().toString());
            URL there = new URL(here, url.substring(0, end));
            String contextPath = exchange.app.context.getContextPath();
            boolean isOwn = there.getProtocol().equals(here.getProtocol())
                    && there.getHost().equalsIgnoreCase(here.getHost())
                    && (there.getPort() < 0 ? there.getDefaultPort() : there.getPort()) == request.getServerPort()
                    && Paths.isWithin(there.getPath(), contextPath, contextPath.length())
                    && url.indexOf('\\') < 0;
            if (!isOwn) return url;
            String path = end == 0
                    ? here.getPath()
                    : url.substring(0, end) + (there.getPath().isEmpty() ? "/" : "");
            return path + parameter + url.substring(end);
        } catch (MalformedURLException foreign) {
            return url;
        }
    }
}
