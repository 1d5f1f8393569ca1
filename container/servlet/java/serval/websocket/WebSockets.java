package serval.websocket;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionEvent;
import jakarta.websocket.ClientEndpointConfig;
import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Endpoint;
import jakarta.websocket.Extension;
import jakarta.websocket.Session;
import jakarta.websocket.server.ServerApplicationConfig;
import jakarta.websocket.server.ServerEndpoint;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.container.Application;
import serval.container.StartFailure;
import serval.session.SessionHolder;
import serval.shared.UpgradingContainer;

/** An app's WebSocket container: its endpoints, its open connections, and their default limits. */
public final class WebSockets extends UpgradingContainer implements SessionHolder {
    private static final int DEFAULT_MESSAGE_SIZE = 8192;

    final Application app;
    private final Routes routes = new Routes();
    private final Set<Connection> open = ConcurrentHashMap.newKeySet();
    /** Those that were opened under a login. A set is changed only while the map computes its entry. */
    private final Map<HttpSession, Set<Connection>> byLogin = new ConcurrentHashMap<>();

    private final LoginWatch loginWatch;
    private volatile boolean closing;
    private volatile long sendTimeout = -1;
    private volatile long idleTimeout;
    private volatile int maxText;
    private volatile int maxBinary;

    public WebSockets(Application app) {
        this.app = app;
        loginWatch = new LoginWatch(app.generation, open);
        maxText = size("org.apache.tomcat.websocket.textBufferSize");
        maxBinary = size("org.apache.tomcat.websocket.binaryBufferSize");
    }

    private int size(String parameter) {
        String value = app.context.getInitParameter(parameter);
        try {
            return value == null ? DEFAULT_MESSAGE_SIZE : Integer.parseUnsignedInt(value.strip());
        } catch (NumberFormatException malformed) {
            throw new IllegalArgumentException(
                    "the context parameter " + parameter + " must be a number, but is " + value);
        }
    }

    /**
     * Adds the endpoints among the scanned classes, or those that the app's {@link ServerApplicationConfig}s choose.
     */
    public void deploy(String[] scanned) throws StartFailure {
        List<Class<? extends ServerApplicationConfig>> choosers = new ArrayList<>();
        Set<Class<? extends Endpoint>> programmatic = new LinkedHashSet<>();
        Set<Class<?>> annotated = new LinkedHashSet<>();
        for (String name : scanned) {
            try {
                Class<?> type = Class.forName(name, false, app.loader);
                if (!Modifier.isPublic(type.getModifiers()) || Modifier.isAbstract(type.getModifiers())) continue;
                if (ServerApplicationConfig.class.isAssignableFrom(type)) {
                    choosers.add(type.asSubclass(ServerApplicationConfig.class));
                }
                if (Endpoint.class.isAssignableFrom(type)) programmatic.add(type.asSubclass(Endpoint.class));
                if (type.isAnnotationPresent(ServerEndpoint.class)) annotated.add(type);
            } catch (ClassNotFoundException | LinkageError unusable) {
                app.log.debug(name + " is no WebSocket endpoint: " + unusable);
            }
        }
        try {
            Set<Class<?>> chosen = choosers.isEmpty() ? annotated : new LinkedHashSet<>();
            for (Class<? extends ServerApplicationConfig> type : choosers) {
                ServerApplicationConfig chooser = type.getConstructor().newInstance();
                for (ServerEndpointConfig config :
                        orNone(chooser.getEndpointConfigs(new LinkedHashSet<>(programmatic)))) addEndpoint(config);
                chosen.addAll(orNone(chooser.getAnnotatedEndpointClasses(new LinkedHashSet<>(annotated))));
            }
            for (Class<?> type : chosen) routes.add(Deployment.of(type), true);
        } catch (DeploymentException | ReflectiveOperationException | RuntimeException | LinkageError failure) {
            throw new StartFailure("deploying the WebSocket endpoints", failure);
        }
    }

    private static <T> Set<T> orNone(Set<T> set) {
        return set == null ? Set.of() : set;
    }

    @Override
    public void addEndpoint(Class<?> type) throws DeploymentException {
        routes.add(Deployment.of(type), false);
    }

    @Override
    public void addEndpoint(ServerEndpointConfig config) throws DeploymentException {
        routes.add(Deployment.of(config), false);
    }

    public static boolean isHandshake(HttpServletRequest request) {
        return Handshake.lists(request, "Upgrade", "websocket")
                && request.getMethod().equals("GET");
    }

    /** Answers the handshake and returns true, if an endpoint has the path. */
    public boolean accept(String path, HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        Map<String, String> parameters = new HashMap<>();
        Deployment deployment = routes.find(path, parameters);
        if (deployment == null) return false;
        try {
            new Handshake(request, parameters).answer(this, deployment, response);
        } catch (DeploymentException failure) {
            throw new ServletException(failure.getMessage(), failure.getCause());
        }
        return true;
    }

    @Override
    public void upgradeHttpToWebSocket(
            Object request, Object response, ServerEndpointConfig config, Map<String, String> pathParameters)
            throws IOException, DeploymentException {
        Handshake handshake =
                new Handshake((HttpServletRequest) request, Objects.requireNonNullElse(pathParameters, Map.of()));
        handshake.answer(this, Deployment.of(config), (HttpServletResponse) response);
    }

    void opened(Connection connection) {
        open.add(connection);
        if (closing) connection.close(goingAway());
        loginWatch.opened(connection);
        HttpSession login = connection.session.handshake.login;
        if (login == null) return;
        byLogin.compute(login, (key, others) -> {
            Set<Connection> all = others == null ? ConcurrentHashMap.newKeySet(1) : others;
            all.add(connection);
            return all;
        });
        // It may have been closed before it was listed.
        if (!open.contains(connection)) closed(connection);
        try {
            login.getCreationTime();
        } catch (IllegalStateException endedSinceTheHandshake) {
            connection.close(loggedOut());
        }
    }

    void closed(Connection connection) {
        open.remove(connection);
        HttpSession login = connection.session.handshake.login;
        if (login == null) return;
        byLogin.computeIfPresent(login, (key, all) -> all.remove(connection) && all.isEmpty() ? null : all);
    }

    /** The open sessions of one endpoint. */
    Set<Session> sessionsAt(String path) {
        Set<Session> sessions = new HashSet<>();
        for (Connection connection : open) {
            if (connection.isOpen() && connection.session.config.getPath().equals(path)) {
                sessions.add(connection.session);
            }
        }
        return sessions;
    }

    /**
     * For an app that is being replaced or stopped. Its endpoints are told on their own threads, since they may take
     * long.
     */
    public void closeAll() {
        closing = true;
        for (Connection connection : open) connection.closeSoon(goingAway());
    }

    private static CloseReason goingAway() {
        return new CloseReason(CloseCodes.GOING_AWAY, "The app is stopping");
    }

    /** A connection must not outlive the login that it was opened under. */
    @Override
    public void sessionDestroyed(HttpSessionEvent event) {
        for (Connection connection : byLogin.getOrDefault(event.getSession(), Set.of())) {
            connection.closeSoon(loggedOut());
        }
    }

    @Override
    public Set<HttpSession> heldSessions() {
        return new HashSet<>(byLogin.keySet());
    }

    private static CloseReason loggedOut() {
        return new CloseReason(CloseCodes.VIOLATED_POLICY, "The HTTP session has ended");
    }

    @Override
    public long getDefaultAsyncSendTimeout() {
        return sendTimeout;
    }

    @Override
    public void setAsyncSendTimeout(long millis) {
        sendTimeout = millis;
    }

    @Override
    public long getDefaultMaxSessionIdleTimeout() {
        return idleTimeout;
    }

    @Override
    public void setDefaultMaxSessionIdleTimeout(long millis) {
        idleTimeout = millis;
    }

    @Override
    public int getDefaultMaxBinaryMessageBufferSize() {
        return maxBinary;
    }

    @Override
    public void setDefaultMaxBinaryMessageBufferSize(int bytes) {
        maxBinary = bytes;
    }

    @Override
    public int getDefaultMaxTextMessageBufferSize() {
        return maxText;
    }

    @Override
    public void setDefaultMaxTextMessageBufferSize(int characters) {
        maxText = characters;
    }

    @Override
    public Set<Extension> getInstalledExtensions() {
        return Set.of();
    }

    @Override
    public Session connectToServer(Object endpoint, URI server) throws DeploymentException {
        throw new DeploymentException(
                "Serval has no WebSocket client; use java.net.http.WebSocket, or add a client library to the app");
    }

    @Override
    public Session connectToServer(Class<?> type, URI server) throws DeploymentException {
        return connectToServer((Object) type, server);
    }

    @Override
    public Session connectToServer(Endpoint endpoint, ClientEndpointConfig config, URI server)
            throws DeploymentException {
        return connectToServer(endpoint, server);
    }

    @Override
    public Session connectToServer(Class<? extends Endpoint> type, ClientEndpointConfig config, URI server)
            throws DeploymentException {
        return connectToServer(type, server);
    }
}
