package serval.container;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletConnection;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServletMapping;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpUpgradeHandler;
import jakarta.servlet.http.Part;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.UnsupportedEncodingException;
import java.security.Principal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Native;
import serval.session.User;
import serval.text.Cookies;
import serval.text.HeaderValues;
import serval.text.Headers;
import serval.text.Paths;

/** The request as an app sees it. */
public final class Request implements HttpServletRequest {
    final Exchange exchange;
    final RequestHead head;
    private User user;
    /** Whether the session has been asked for its user, or a login or logout has made that needless. */
    private boolean isUserKnown;

    private String method;
    private String uri;
    private Map<String, Object> attributes;
    private Cookie[] cookies;
    private Content content;
    private Endpoints endpoints;

    Request(Exchange exchange, RequestHead head) {
        this.exchange = exchange;
        this.head = head;
    }

    /** The two ends of a request's connection, which a filter that knows a proxy may correct. */
    public static Endpoints endpointsOf(ServletRequest request) {
        return Exchange.of(request).request.endpoints();
    }

    /** Changes a header for the rest of the request, beneath any wrappers. A null value removes it. */
    public static void replaceHeader(ServletRequest request, String name, String value) {
        Exchange.of(request).request.head.replaceHeader(name.toLowerCase(Locale.ROOT), value);
    }

    Endpoints endpoints() {
        if (endpoints == null) endpoints = new Endpoints(exchange.id, head);
        return endpoints;
    }

    Content content() {
        if (content == null) content = new Content(exchange);
        return content;
    }

    /** Turns this into a request that a form login had interrupted. */
    void replay(String savedMethod, String type, byte[] body) {
        method = savedMethod;
        content().replay(type, body);
    }

    IOException readFailure() {
        return content == null ? null : content.input.failure();
    }

    void deleteParts() {
        if (content != null) content.deleteParts();
    }

    @Override
    public Object getAttribute(String given) {
        String name = exchange.app.extensions.attributeName(given);
        Object value = attributes == null ? null : attributes.get(name);
        return value == null && head.has(RequestHead.TLS) ? endpoints().tlsAttribute(name) : value;
    }

    @Override
    public Enumeration<String> getAttributeNames() {
        List<String> names = attributes == null ? new ArrayList<>() : new ArrayList<>(attributes.keySet());
        if (head.has(RequestHead.TLS)) names.addAll(endpoints().tlsAttributes().keySet());
        return Collections.enumeration(names);
    }

    @Override
    public void setAttribute(String given, Object value) {
        if (given == null) throw new IllegalArgumentException("an attribute needs a name");
        String name = exchange.app.extensions.attributeName(given);
        if (attributes == null) attributes = new ConcurrentHashMap<>();
        exchange.app.listeners.requestAttributeChanged(
                this, name, value == null ? attributes.remove(name) : attributes.put(name, value), value);
    }

    @Override
    public void removeAttribute(String name) {
        setAttribute(name, null);
    }

    @Override
    public String getCharacterEncoding() {
        return content().encoding();
    }

    @Override
    public void setCharacterEncoding(String encoding) throws UnsupportedEncodingException {
        content().setEncoding(encoding);
    }

    @Override
    public int getContentLength() {
        long length = getContentLengthLong();
        return length > Integer.MAX_VALUE ? -1 : (int) length;
    }

    @Override
    public long getContentLengthLong() {
        return content().length;
    }

    @Override
    public String getContentType() {
        return content().type;
    }

    @Override
    public ServletInputStream getInputStream() {
        return content().stream();
    }

    @Override
    public BufferedReader getReader() throws IOException {
        return content().reader();
    }

    @Override
    public String getParameter(String name) {
        String[] values = getParameterMap().get(name);
        return values == null ? null : values[0];
    }

    @Override
    public Enumeration<String> getParameterNames() {
        return Collections.enumeration(getParameterMap().keySet());
    }

    @Override
    public String[] getParameterValues(String name) {
        String[] values = getParameterMap().get(name);
        return values == null ? null : values.clone();
    }

    @Override
    public Map<String, String[]> getParameterMap() {
        return content().parameters();
    }

    @Override
    public Collection<Part> getParts() throws IOException, ServletException {
        return new ArrayList<>(content().parts());
    }

    @Override
    public Part getPart(String name) throws IOException, ServletException {
        for (Part part : content().parts()) {
            if (part.getName().equals(name)) return part;
        }
        return null;
    }

    @Override
    public boolean isTrailerFieldsReady() {
        return content().input.isFinished() || !head.has(RequestHead.HTTP_2) && getContentLengthLong() >= 0;
    }

    @Override
    public Map<String, String> getTrailerFields() {
        if (!isTrailerFieldsReady()) {
            throw new IllegalStateException("trailer fields follow the body, which has not been read");
        }
        Headers trailers = Headers.decode(Native.requestTrailers(exchange.id));
        Map<String, String> fields = new LinkedHashMap<>();
        for (String name : trailers.names()) fields.put(name, String.join(",", trailers.all(name)));
        return fields;
    }

    @Override
    public String getProtocol() {
        return head.has(RequestHead.HTTP_2) ? "HTTP/2.0" : head.has(RequestHead.HTTP_1_0) ? "HTTP/1.0" : "HTTP/1.1";
    }

    @Override
    public String getScheme() {
        return isSecure() ? "https" : "http";
    }

    @Override
    public boolean isSecure() {
        return endpoints == null ? head.has(RequestHead.SECURE) : endpoints.secure;
    }

    @Override
    public String getServerName() {
        return endpoints().serverName;
    }

    @Override
    public int getServerPort() {
        return endpoints().serverPort;
    }

    @Override
    public String getRemoteAddr() {
        return endpoints().remoteAddress;
    }

    @Override
    public String getRemoteHost() {
        return getRemoteAddr();
    }

    @Override
    public int getRemotePort() {
        return head.port(RequestHead.REMOTE_PORT);
    }

    @Override
    public String getLocalName() {
        return getLocalAddr();
    }

    @Override
    public String getLocalAddr() {
        return Endpoints.javaForm(head.field(RequestHead.LOCAL_ADDRESS));
    }

    @Override
    public int getLocalPort() {
        return head.port(RequestHead.LOCAL_PORT);
    }

    @Override
    public ServletConnection getServletConnection() {
        return endpoints();
    }

    @Override
    public String getRequestId() {
        return Long.toString(exchange.id);
    }

    @Override
    public String getProtocolRequestId() {
        return "";
    }

    @Override
    public Locale getLocale() {
        return getLocales().nextElement();
    }

    @Override
    public Enumeration<Locale> getLocales() {
        return Collections.enumeration(HeaderValues.locales(head.headers("accept-language")));
    }

    @Override
    public RequestDispatcher getRequestDispatcher(String path) {
        return Dispatcher.relativeTo(exchange.app, exchange.match.path, path);
    }

    @Override
    public ServletContext getServletContext() {
        return exchange.app.context;
    }

    @Override
    public DispatcherType getDispatcherType() {
        return DispatcherType.REQUEST;
    }

    @Override
    public AsyncContext startAsync() {
        return startAsync(this, exchange.response);
    }

    @Override
    public AsyncContext startAsync(ServletRequest request, ServletResponse response) {
        Holder<?> obstacle = exchange.asyncObstacle;
        if (obstacle != null) {
            throw new IllegalStateException(
                    obstacle.getName() + " (" + obstacle.className + ") is not declared async-supported");
        }
        if (exchange.async == null) exchange.async = new Async(exchange);
        exchange.async.startCycle(request, response);
        return exchange.async;
    }

    @Override
    public boolean isAsyncStarted() {
        Async async = exchange.async;
        return async != null && async.isStarted();
    }

    @Override
    public boolean isAsyncSupported() {
        return exchange.asyncObstacle == null;
    }

    @Override
    public AsyncContext getAsyncContext() {
        if (!isAsyncStarted()) throw new IllegalStateException("the request is not in asynchronous mode");
        return exchange.async;
    }

    @Override
    public <T extends HttpUpgradeHandler> T upgrade(Class<T> type) throws ServletException {
        if (head.has(RequestHead.HTTP_2 | RequestHead.HTTP_1_0) || getHeader("upgrade") == null) {
            throw new ServletException("only an HTTP/1.1 request with an Upgrade header can be upgraded");
        }
        T handler = exchange.app.components.create(type);
        exchange.upgradeHandler = handler;
        exchange.response.setStatus(HttpServletResponse.SC_SWITCHING_PROTOCOLS);
        return handler;
    }

    @Override
    public Cookie[] getCookies() {
        if (cookies == null) cookies = Cookies.parse(head.headers("cookie"));
        return cookies == null ? null : cookies.clone();
    }

    @Override
    public String getHeader(String name) {
        return content != null && "content-type".equalsIgnoreCase(name) ? content.type : head.header(name);
    }

    @Override
    public Enumeration<String> getHeaders(String name) {
        return Collections.enumeration(head.headers(name));
    }

    @Override
    public Enumeration<String> getHeaderNames() {
        return Collections.enumeration(head.headerNames());
    }

    @Override
    public int getIntHeader(String name) {
        String value = getHeader(name);
        return value == null ? -1 : Integer.parseInt(value);
    }

    @Override
    public long getDateHeader(String name) {
        String value = getHeader(name);
        if (value == null) return -1;
        long millis = Native.parseDate(value);
        if (millis < 0) throw new IllegalArgumentException("the header " + name + " is not a date: " + value);
        return millis;
    }

    @Override
    public String getMethod() {
        if (method == null) method = head.method();
        return method;
    }

    /** As the client wrote it, so that the request URI starts with it. */
    @Override
    public String getContextPath() {
        String usual = exchange.app.context.getContextPath();
        String written = getRequestURI();
        if (Paths.isWithin(written, usual, usual.length())) return usual;
        String decoded = Native.canonicalize(usual);
        for (int slash = written.indexOf('/', 1); slash > 0; slash = written.indexOf('/', slash + 1)) {
            if (decoded.equals(Native.canonicalize(written.substring(0, slash)))) {
                // With two leading slashes, a link that starts with it would lead to another host.
                return written.startsWith("//") ? usual : written.substring(0, slash);
            }
        }
        return usual;
    }

    @Override
    public String getRequestURI() {
        if (uri == null) uri = head.field(RequestHead.URI);
        return uri;
    }

    @Override
    public StringBuffer getRequestURL() {
        return new StringBuffer(Endpoints.origin(this)).append(getRequestURI());
    }

    @Override
    public String getQueryString() {
        return head.has(RequestHead.HAS_QUERY) ? head.field(RequestHead.QUERY) : null;
    }

    @Override
    public String getServletPath() {
        return exchange.match.servletPath;
    }

    @Override
    public String getPathInfo() {
        return exchange.match.pathInfo;
    }

    @Override
    public String getPathTranslated() {
        return exchange.app.context.getRealPath(getPathInfo());
    }

    @Override
    public HttpServletMapping getHttpServletMapping() {
        return exchange.match;
    }

    @Override
    public HttpSession getSession() {
        return getSession(true);
    }

    @Override
    public HttpSession getSession(boolean create) {
        return create ? exchange.tracking().sessionOrNew() : exchange.tracking().session();
    }

    @Override
    public String changeSessionId() {
        return exchange.tracking().changeId();
    }

    @Override
    public String getRequestedSessionId() {
        return exchange.tracking().requestedId();
    }

    @Override
    public boolean isRequestedSessionIdValid() {
        HttpSession session = getSession(false);
        return session != null && session.getId().equals(getRequestedSessionId());
    }

    @Override
    public boolean isRequestedSessionIdFromCookie() {
        return exchange.tracking().isFromCookie();
    }

    @Override
    public boolean isRequestedSessionIdFromURL() {
        return getRequestedSessionId() != null && !exchange.tracking().isFromCookie();
    }

    User user() {
        if (!isUserKnown) setUser(head.mayNameSession() ? Login.recall(exchange) : null);
        return user;
    }

    void setUser(User known) {
        user = known;
        isUserKnown = true;
        if (known != null) Native.noteUser(exchange.id, known.getName());
    }

    @Override
    public Principal getUserPrincipal() {
        return user();
    }

    @Override
    public String getRemoteUser() {
        return user() == null ? null : user.getName();
    }

    @Override
    public String getAuthType() {
        return user() == null ? null : user.authType();
    }

    @Override
    public boolean isUserInRole(String role) {
        return user() != null
                && exchange.app.security.isInRole(user, exchange.match.servlet.roleLinks.getOrDefault(role, role));
    }

    @Override
    public boolean authenticate(HttpServletResponse response) throws IOException, ServletException {
        if (response.isCommitted()) throw new IllegalStateException("the response has been committed");
        if (exchange.app.sharesSessions) exchange.app.security.login().resume(exchange, head.path());
        return user() != null || exchange.app.security.login().authenticate(exchange, response);
    }

    @Override
    public void login(String name, String password) throws ServletException {
        if (user() != null) throw new ServletException("the request has already been authenticated");
        if (!exchange.app.security.login().logIn(exchange, name, password)) throw new ServletException("Login failed");
    }

    @Override
    public void logout() {
        exchange.app.security.login().logOut(exchange);
    }
}
