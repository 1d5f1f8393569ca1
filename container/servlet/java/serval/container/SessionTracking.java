package serval.container;

import java.net.MalformedURLException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import serval.session.HeldElsewhere;
import serval.session.Session;
import serval.session.Sessions;
import serval.text.Cookies;
import serval.text.Paths;
import serval.text.Refusal;

/**
 * Ties one request to its session, by cookie or by path parameter.
 *
 * <p>If a shared session cannot be fetched or stored, the request has failed, even if the app catches the exception.
 */
final class SessionTracking {
    /** Each may cost a round trip to the store. */
    private static final int MOST_IDS = 16;

    private final Exchange exchange;
    private final SessionSettings settings;
    private final long began = System.currentTimeMillis();
    private final long beganNanos;
    /** The ids that the request shows, until they have been looked up. */
    private List<String> offered = List.of();

    /** The ids that the request has reservations for. */
    private List<String> reserved = List.of();

    private String requestedId;
    private boolean fromCookie;
    /** False if no id could lead to a session when the request began. */
    private boolean hasArrived;

    private Session session;
    private Refusal failure;
    private boolean cookieSent;
    private boolean released;

    SessionTracking(Exchange exchange) {
        this.exchange = exchange;
        settings = exchange.app.sessionSettings;
        beganNanos = exchange.app.sharesSessions ? System.nanoTime() : 0;
        RequestHead head = exchange.request.head;
        if (!head.mayNameSession()) return;
        // Apps at enclosing paths may have set cookies of the same name.
        List<String> cookies = settings.byCookie ? Cookies.pairs(head.headers("cookie")) : List.of();
        for (int i = 0; i < cookies.size(); i += 2) {
            if (cookies.get(i).equals(settings.cookieName())) offer(cookies.get(i + 1));
        }
        fromCookie = requestedId != null;
        if (fromCookie || !settings.byUrl) return;
        String uri = exchange.request.getRequestURI();
        String marker = ";" + settings.pathParameterName() + "=";
        int start = uri.indexOf(marker);
        if (start < 0) return;
        int end = start += marker.length();
        while (end < uri.length() && uri.charAt(end) != ';' && uri.charAt(end) != '/') end++;
        offer(uri.substring(start, end));
    }

    private void offer(String id) {
        if (requestedId == null) {
            requestedId = id;
            offered = new ArrayList<>(1);
        }
        if (offered.size() < MOST_IDS) offered.add(id);
    }

    /**
     * Comes before any code of the app.
     *
     * @throws HeldElsewhere if another generation has to serve the request
     */
    void arrive() {
        hasArrived = true;
        Sessions sessions = exchange.app.sessions;
        // A generation that was given the request for one of its ids must not pass it back for another.
        if (offered.size() > 1) offered.sort(Comparator.comparing(id -> !sessions.holds(id)));
        if (!exchange.app.sharesSessions) {
            session();
            return;
        }
        for (String id : offered) {
            boolean wasHere = sessions.reserve(id);
            noteReservation(id);
            if (wasHere) break;
        }
    }

    private void noteReservation(String id) {
        if (reserved.isEmpty()) reserved = new ArrayList<>(1);
        reserved.add(id);
    }

    private void lookUp() {
        if (failure != null) throw failure;
        try {
            for (int i = 0; hasArrived && session == null && i < offered.size(); i++) {
                session = exchange.app.sessions.enter(offered.get(i));
                if (session != null) requestedId = offered.get(i);
            }
        } catch (Refusal refusal) {
            throw failure = refusal;
        }
        offered = List.of();
        if (released && session != null) session.leave(began);
    }

    String requestedId() {
        if (offered.size() > 1) lookUp();
        return requestedId;
    }

    boolean isFromCookie() {
        return fromCookie;
    }

    /** Null if the request has no valid session. */
    Session session() {
        if (!offered.isEmpty()) lookUp();
        return session != null && session.isValid() ? session : null;
    }

    Session sessionOrNew() {
        if (session() != null) return session;
        if (released) throw new IllegalStateException("the request has ended");
        if (settings.byCookie && exchange.response.output().isCommitted()) {
            throw new IllegalStateException("cannot create a session once the response has been committed");
        }
        if (save(false) != null) throw failure;
        Session ended = session;
        try {
            // A new id in a cookie that all apps share would cost the others their sessions.
            boolean isCookieShared = fromCookie && "/".equals(settings.cookiePath());
            session = exchange.app.sessions.create(settings.timeoutSeconds(), isCookieShared ? requestedId : null);
        } catch (Refusal refusal) {
            if (exchange.app.sharesSessions) failure = refusal;
            throw refusal;
        }
        if (exchange.app.sharesSessions) noteReservation(session.getId());
        if (ended != null) ended.leave(began);
        sendCookie();
        return session;
    }

    /** Returns why the request must fail, or null. */
    Refusal save(boolean thoroughly) {
        if (failure != null || session == null) return failure;
        if (!released) session.save(thoroughly);
        return failure = session.lossSince(beganNanos);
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
        if (cookieSent && session.isValid()) {
            exchange.response.replaceCookie(settings.cookie(session.getId(), exchange.request.isSecure()));
        }
    }

    void release() {
        if (released) return;
        try {
            if (session != null) session.leave(began);
        } finally {
            released = true;
            for (int i = 0; i < reserved.size(); i++) exchange.app.sessions.cancel(reserved.get(i), began);
        }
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
