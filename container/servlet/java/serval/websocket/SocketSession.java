package serval.websocket;

import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import jakarta.websocket.Extension;
import jakarta.websocket.MessageHandler;
import jakarta.websocket.RemoteEndpoint;
import jakarta.websocket.Session;
import jakarta.websocket.WebSocketContainer;
import jakarta.websocket.server.ServerEndpointConfig;
import java.net.URI;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Native;

/** An app's view of one WebSocket. What describes the connection can still be read after it has closed. */
public final class SocketSession implements Session {
    final Handshake handshake;
    final ServerEndpointConfig config;
    final Codecs codecs = new Codecs();
    final Receivers receivers;
    /** Set once the endpoint has been told of the close. */
    volatile boolean ended;

    private final WebSockets container;
    private final Connection connection;
    private final String id = Native.randomId();
    private final Map<String, Object> userProperties;
    private final BasicRemote basic;
    private final AsyncRemote async;
    private volatile long idleTimeout;
    private volatile int maxText;
    private volatile int maxBinary;

    SocketSession(WebSockets container, Connection connection, Handshake handshake, ServerEndpointConfig config) {
        this.container = container;
        this.connection = connection;
        this.handshake = handshake;
        this.config = config;
        receivers = new Receivers(codecs, config);
        userProperties = new ConcurrentHashMap<>();
        config.getUserProperties().forEach((name, value) -> {
            if (name != null && value != null) userProperties.put(name, value);
        });
        basic = new BasicRemote(connection);
        async = new AsyncRemote(connection, container);
        idleTimeout = container.getDefaultMaxSessionIdleTimeout();
        maxText = container.getDefaultMaxTextMessageBufferSize();
        maxBinary = container.getDefaultMaxBinaryMessageBufferSize();
    }

    private <T> T ifUsable(T part) {
        if (ended) throw new IllegalStateException("the WebSocket session " + id + " is closed");
        return part;
    }

    @Override
    public void addMessageHandler(MessageHandler handler) {
        boolean isPartial = handler instanceof MessageHandler.Partial;
        if (!isPartial && !(handler instanceof MessageHandler.Whole)) {
            throw new IllegalStateException("a handler must be Whole or Partial");
        }
        Class<?> type = Types.argument(
                handler.getClass(), isPartial ? MessageHandler.Partial.class : MessageHandler.Whole.class);
        if (handler.getClass().isHidden() && type == Object.class) {
            throw new IllegalStateException("pass the message's class along with a lambda");
        }
        add(type, handler, isPartial);
    }

    @Override
    public <T> void addMessageHandler(Class<T> type, MessageHandler.Whole<T> handler) {
        add(type, handler, false);
    }

    @Override
    public <T> void addMessageHandler(Class<T> type, MessageHandler.Partial<T> handler) {
        add(type, handler, true);
    }

    @SuppressWarnings("unchecked")
    private void add(Class<?> type, MessageHandler handler, boolean isPartial) {
        ifUsable(receivers).add(type, isPartial, handler, (message, last) -> {
            if (isPartial) ((MessageHandler.Partial<Object>) handler).onMessage(message, last);
            else ((MessageHandler.Whole<Object>) handler).onMessage(message);
        });
    }

    @Override
    public Set<MessageHandler> getMessageHandlers() {
        return receivers.handlers();
    }

    @Override
    public void removeMessageHandler(MessageHandler handler) {
        receivers.remove(handler);
    }

    @Override
    public RemoteEndpoint.Basic getBasicRemote() {
        return ifUsable(basic);
    }

    @Override
    public RemoteEndpoint.Async getAsyncRemote() {
        return ifUsable(async);
    }

    @Override
    public boolean isOpen() {
        return connection.isOpen();
    }

    @Override
    public void close() {
        close(new CloseReason(CloseCodes.NORMAL_CLOSURE, ""));
    }

    @Override
    public void close(CloseReason reason) {
        if (reason == null) close();
        else connection.close(reason);
    }

    @Override
    public long getMaxIdleTimeout() {
        return idleTimeout;
    }

    @Override
    public void setMaxIdleTimeout(long millis) {
        idleTimeout = millis;
        connection.watchIdleness();
    }

    @Override
    public int getMaxBinaryMessageBufferSize() {
        return maxBinary;
    }

    @Override
    public void setMaxBinaryMessageBufferSize(int bytes) {
        maxBinary = bytes;
    }

    @Override
    public int getMaxTextMessageBufferSize() {
        return maxText;
    }

    @Override
    public void setMaxTextMessageBufferSize(int characters) {
        maxText = characters;
    }

    @Override
    public Set<Session> getOpenSessions() {
        return container.sessionsAt(config.getPath());
    }

    @Override
    public WebSocketContainer getContainer() {
        return container;
    }

    @Override
    public String getId() {
        return id;
    }

    @Override
    public String getProtocolVersion() {
        return Handshake.VERSION;
    }

    @Override
    public String getNegotiatedSubprotocol() {
        return handshake.subprotocol;
    }

    @Override
    public List<Extension> getNegotiatedExtensions() {
        return List.of();
    }

    @Override
    public boolean isSecure() {
        return handshake.isSecure;
    }

    @Override
    public URI getRequestURI() {
        return handshake.getRequestURI();
    }

    @Override
    public Map<String, List<String>> getRequestParameterMap() {
        return handshake.getParameterMap();
    }

    @Override
    public String getQueryString() {
        return handshake.getQueryString();
    }

    @Override
    public Map<String, String> getPathParameters() {
        return handshake.pathParameters;
    }

    @Override
    public Map<String, Object> getUserProperties() {
        return userProperties;
    }

    @Override
    public Principal getUserPrincipal() {
        return handshake.getUserPrincipal();
    }
}
