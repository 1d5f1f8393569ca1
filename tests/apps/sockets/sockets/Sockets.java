package sockets;

import jakarta.annotation.PostConstruct;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebFilter;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpFilter;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.websocket.CloseReason;
import jakarta.websocket.Decoder;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Encoder;
import jakarta.websocket.Endpoint;
import jakarta.websocket.EndpointConfig;
import jakarta.websocket.HandshakeResponse;
import jakarta.websocket.MessageHandler;
import jakarta.websocket.OnClose;
import jakarta.websocket.OnError;
import jakarta.websocket.OnMessage;
import jakarta.websocket.OnOpen;
import jakarta.websocket.PongMessage;
import jakarta.websocket.Session;
import jakarta.websocket.server.HandshakeRequest;
import jakarta.websocket.server.PathParam;
import jakarta.websocket.server.ServerApplicationConfig;
import jakarta.websocket.server.ServerContainer;
import jakarta.websocket.server.ServerEndpoint;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.io.Writer;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;

/** An endpoint of each kind. {@code /events} tells what those were told that can no longer answer. */
public class Sockets implements ServerApplicationConfig {
    static final List<String> EVENTS = new CopyOnWriteArrayList<>();

    @Override
    public Set<ServerEndpointConfig> getEndpointConfigs(Set<Class<? extends Endpoint>> scanned) {
        return Set.of(ServerEndpointConfig.Builder.create(scanned.iterator().next(), "/parts").build());
    }

    @Override
    public Set<Class<?>> getAnnotatedEndpointClasses(Set<Class<?>> scanned) {
        scanned.remove(LeftOut.class);
        return scanned;
    }

    @ServerEndpoint("/left-out")
    public static class LeftOut {}

    @ServerEndpoint("/echo")
    public static class Echo {
        @OnMessage(maxMessageSize = 100_000)
        public String text(String text, Session session) throws IOException {
            switch (text) {
                case "fail" -> throw new IOException("on purpose");
                case "leave" -> session.close(new CloseReason(() -> 4000, "asked to"));
                case "idle" -> session.setMaxIdleTimeout(50);
                case "ping" -> session.getBasicRemote().sendPing(ByteBuffer.wrap(new byte[] {'p'}));
                case "count" -> {
                    return session.getOpenSessions().size() + " open";
                }
                case "stream" -> {
                    try (Writer writer = session.getBasicRemote().getSendWriter()) {
                        writer.write("€".repeat(100_000));
                    }
                }
                case "async" -> sendAsync(session, 64);
                case "flood" -> {
                    for (int i = 0; i < 64; i++) session.getAsyncRemote().sendBinary(ByteBuffer.allocate(1 << 20));
                }
                default -> {
                    return text;
                }
            }
            return null;
        }

        private static void sendAsync(Session session, int left) {
            if (left == 0) session.getAsyncRemote().sendText("sent");
            else session.getAsyncRemote().sendBinary(ByteBuffer.allocate(100_000), result -> sendAsync(session, result.isOK() ? left - 1 : 0));
        }

        @OnMessage
        public byte[] binary(byte[] data) {
            return data;
        }

        @OnMessage
        public String pong(PongMessage pong) {
            return "pong " + (char) pong.getApplicationData().get();
        }

        @OnError
        public void failed(Throwable failure) {
            EVENTS.add(failure.toString());
        }

        @OnClose
        public void closed(Session session, CloseReason reason) {
            EVENTS.add("closed " + session.getQueryString() + " " + reason.getCloseCode().getCode());
            System.out.println("echo closed with " + reason.getCloseCode().getCode());
        }
    }

    public record Point(int x, int y) {}

    public abstract static class TextCodec<T> implements Decoder.Text<T>, Encoder.Text<T> {
        @Override
        public void init(EndpointConfig config) {}

        @Override
        public void destroy() {}
    }

    public static class PointCodec extends TextCodec<Point> {
        @Override
        public boolean willDecode(String text) {
            return text.matches("\\d,\\d");
        }

        @Override
        public Point decode(String text) {
            return new Point(text.charAt(0) - '0', text.charAt(2) - '0');
        }

        @Override
        public String encode(Point point) {
            return point.x + "," + point.y;
        }
    }

    public static class Guard extends ServerEndpointConfig.Configurator {
        @Override
        public boolean checkOrigin(String origin) {
            return origin == null;
        }

        @Override
        public void modifyHandshake(ServerEndpointConfig config, HandshakeRequest request, HandshakeResponse response) {
            config.getUserProperties().putIfAbsent("host", request.getRequestURI().getScheme() + " " + request.getParameterMap().get("name"));
            response.getHeaders().put("X-Guard", List.of("seen"));
        }
    }

    @ServerEndpoint(value = "/scale/{factor}", decoders = PointCodec.class, encoders = PointCodec.class, subprotocols = {"one", "two"}, configurator = Guard.class)
    public static class Scale {
        private String state = "bare";

        @PostConstruct
        void prepare() {
            state = "prepared";
        }

        @OnOpen
        public void open(Session session, @PathParam("factor") int factor) throws IOException {
            session.getBasicRemote().sendText(state + " " + session.getNegotiatedSubprotocol() + " " + session.getUserProperties().get("host"));
        }

        @OnMessage
        public Point scale(@PathParam("factor") int factor, Point point) {
            return new Point(point.x * factor, point.y * factor);
        }

        @OnError
        public void failed(Session session, Throwable failure) throws IOException {
            session.getBasicRemote().sendText(failure.getClass().getSimpleName());
        }
    }

    @ServerEndpoint("/scale/exact")
    public static class Exact {
        @OnMessage
        public long next(long number) {
            return number + 1;
        }
    }

    public static class Parts extends Endpoint {
        @Override
        public void onOpen(Session session, EndpointConfig config) {
            session.addMessageHandler(new MessageHandler.Partial<String>() {
                @Override
                public void onMessage(String part, boolean last) {
                    session.getAsyncRemote().sendText(part + " " + last + " " + session.getPathParameters());
                }
            });
        }
    }

    @WebServlet({"/events", "/by-hand", "/forward", "/log-out"})
    public static class Pages extends HttpServlet {
        private static final long serialVersionUID = 1;

        @Override
        protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException, ServletException {
            ServerContainer container = (ServerContainer) getServletContext().getAttribute(ServerContainer.class.getName());
            ServerEndpointConfig config = ServerEndpointConfig.Builder.create(Parts.class, "/by-hand").build();
            try {
                switch (request.getServletPath()) {
                    case "/events" -> response.getWriter().print(String.join("\n", EVENTS));
                    case "/forward" -> request.getRequestDispatcher("/parts").forward(request, response);
                    case "/log-out" -> request.getSession().invalidate();
                    default -> container.upgradeHttpToWebSocket(request, response, config, Map.of("by", "hand"));
                }
            } catch (DeploymentException failure) {
                throw new ServletException(failure);
            }
        }
    }

    @WebFilter("/*")
    public static class Door extends HttpFilter {
        private static final long serialVersionUID = 1;

        @Override
        protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain) throws IOException, ServletException {
            if (request.getUserPrincipal() != null) request.getSession();
            if (request.getParameter("refuse") != null) response.sendError(409);
            else chain.doFilter(request, response);
            if (!response.isCommitted()) response.flushBuffer();
        }
    }
}
