package serval.websocket;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Extension;
import jakarta.websocket.HandshakeResponse;
import jakarta.websocket.server.HandshakeRequest;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.net.URI;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.security.Principal;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import serval.container.Endpoints;

/** The opening handshake (RFC 6455, section 4.2), and what a connection keeps of its request. */
final class Handshake implements HandshakeRequest {
    static final String VERSION = "13";
    private static final String KEY_SUFFIX = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

    final Map<String, String> pathParameters;
    final boolean isSecure;
    /** The HTTP session of a user who has logged in, else null. */
    HttpSession login;

    String subprotocol;
    private final HttpServletRequest request;
    private final Map<String, List<String>> parameters = new LinkedHashMap<>();
    private final String address;
    private final String query;
    private final Principal user;

    Handshake(HttpServletRequest request, Map<String, String> pathParameters) {
        this.request = request;
        this.pathParameters = Collections.unmodifiableMap(new LinkedHashMap<>(pathParameters));
        isSecure = request.isSecure();
        user = request.getUserPrincipal();
        query = request.getQueryString();
        address = Endpoints.origin(request).replaceFirst("^http", "ws")
                + request.getRequestURI()
                + (query == null ? "" : "?" + query);
        request.getParameterMap().forEach((name, values) -> parameters.put(name, List.of(values)));
        pathParameters.forEach((name, value) -> parameters.put(name, List.of(value)));
    }

    void answer(WebSockets container, Deployment deployment, HttpServletResponse response)
            throws IOException, DeploymentException {
        ServerEndpointConfig config = deployment.copyOfConfig();
        ServerEndpointConfig.Configurator configurator = config.getConfigurator();
        String key = request.getHeader(SEC_WEBSOCKET_KEY);
        if (!WebSockets.isHandshake(request)
                || !lists(request, "Connection", "upgrade")
                || !isKey(key)
                || !request.getProtocol().equals("HTTP/1.1")) {
            response.sendError(400, "The WebSocket handshake is malformed.");
        } else if (!lists(request, SEC_WEBSOCKET_VERSION, VERSION)) {
            response.setHeader(SEC_WEBSOCKET_VERSION, VERSION);
            response.setStatus(426);
        } else if (!configurator.checkOrigin(request.getHeader("Origin"))) {
            response.sendError(403);
        } else {
            Map<String, List<String>> headers = negotiate(config, key);
            configurator.modifyHandshake(config, this, () -> headers);
            if (user != null) login = request.getSession(false);
            try {
                Object endpoint =
                        container.app.components.adopt(configurator.getEndpointInstance(config.getEndpointClass()));
                request.upgrade(Connection.class).prepare(container, this, config, endpoint, deployment.methods());
            } catch (InstantiationException | ServletException failure) {
                throw new DeploymentException(
                        "cannot open " + config.getEndpointClass().getName() + ": " + failure.getMessage(), failure);
            }
            headers.forEach((name, values) -> {
                for (int i = 0; i < values.size(); i++) {
                    if (i == 0 && !name.equalsIgnoreCase("Set-Cookie")) response.setHeader(name, values.get(i));
                    else response.addHeader(name, values.get(i));
                }
            });
        }
    }

    /** The headers of the answer. */
    private Map<String, List<String>> negotiate(ServerEndpointConfig config, String key) throws DeploymentException {
        Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        subprotocol = config.getConfigurator()
                .getNegotiatedSubprotocol(config.getSubprotocols(), tokens(request, SEC_WEBSOCKET_PROTOCOL));
        if (subprotocol == null) subprotocol = "";
        if (!subprotocol.isEmpty()) headers.put(SEC_WEBSOCKET_PROTOCOL, new ArrayList<>(List.of(subprotocol)));
        // No extension is installed, so whatever the configurator would like, none is agreed to.
        config.getConfigurator()
                .getNegotiatedExtensions(
                        List.of(),
                        tokens(request, SEC_WEBSOCKET_EXTENSIONS).stream()
                                .map(Offer::parse)
                                .toList());
        headers.put("Upgrade", new ArrayList<>(List.of("websocket")));
        headers.put("Connection", new ArrayList<>(List.of("upgrade")));
        try {
            byte[] proof = MessageDigest.getInstance("SHA-1").digest((key + KEY_SUFFIX).getBytes(ISO_8859_1));
            headers.put(
                    HandshakeResponse.SEC_WEBSOCKET_ACCEPT,
                    new ArrayList<>(List.of(Base64.getEncoder().encodeToString(proof))));
        } catch (NoSuchAlgorithmException removed) {
            throw new DeploymentException("a WebSocket handshake needs SHA-1", removed);
        }
        return headers;
    }

    private static boolean isKey(String key) {
        try {
            return key != null && Base64.getDecoder().decode(key).length == 16;
        } catch (IllegalArgumentException malformed) {
            return false;
        }
    }

    static boolean lists(HttpServletRequest request, String header, String token) {
        return request.getHeader(header) != null
                && tokens(request, header).stream().anyMatch(token::equalsIgnoreCase);
    }

    private static List<String> tokens(HttpServletRequest request, String header) {
        List<String> tokens = new ArrayList<>();
        for (Enumeration<String> values = request.getHeaders(header); values != null && values.hasMoreElements(); ) {
            for (String token : values.nextElement().split(",")) {
                if (!token.isBlank()) tokens.add(token.strip());
            }
        }
        return tokens;
    }

    @Override
    public Map<String, List<String>> getHeaders() {
        Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        for (String name : Collections.list(request.getHeaderNames())) {
            headers.put(name, List.copyOf(Collections.list(request.getHeaders(name))));
        }
        return Collections.unmodifiableMap(headers);
    }

    @Override
    public Principal getUserPrincipal() {
        return user;
    }

    /** Browsers send characters that {@link URI} refuses, such as braces in a query. Those are escaped. */
    @Override
    public URI getRequestURI() {
        StringBuilder escaped = new StringBuilder();
        int path = address.indexOf('/', address.indexOf("://") + 3);
        for (int i = 0; i < address.length(); i++) {
            char c = address.charAt(i);
            boolean isEscape = c == '%'
                    && i + 2 < address.length()
                    && HexFormat.isHexDigit(address.charAt(i + 1))
                    && HexFormat.isHexDigit(address.charAt(i + 2));
            if (i < path || isEscape || c > ' ' && c < 127 && "\"#%<>[\\]^`{|}".indexOf(c) < 0) escaped.append(c);
            else escaped.append('%').append(HexFormat.of().withUpperCase().toHexDigits((byte) c));
        }
        return URI.create(escaped.toString());
    }

    @Override
    public boolean isUserInRole(String role) {
        return request.isUserInRole(role);
    }

    @Override
    public Object getHttpSession() {
        return request.getSession(false);
    }

    @Override
    public Map<String, List<String>> getParameterMap() {
        return Collections.unmodifiableMap(parameters);
    }

    @Override
    public String getQueryString() {
        return query;
    }

    /** An extension that the client asks for. */
    public record Offer(String getName, List<Parameter> getParameters) implements Extension {
        public record Setting(String getName, String getValue) implements Parameter {}

        static Extension parse(String text) {
            String[] parts = text.split(";", -1);
            List<Parameter> settings = new ArrayList<>();
            for (int i = 1; i < parts.length; i++) {
                String[] halves = parts[i].split("=", 2);
                settings.add(new Setting(
                        halves[0].strip(),
                        halves.length == 2 ? halves[1].strip().replace("\"", "") : null));
            }
            return new Offer(parts[0].strip(), settings);
        }
    }
}
