package serval.container;

import jakarta.servlet.ServletConnection;
import jakarta.servlet.ServletRequest;
import java.io.ByteArrayInputStream;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import serval.bridge.Native;
import serval.bridge.Node;

/** Who sent a request, to which name, and over what. */
public final class Endpoints implements ServletConnection {
    static final String CERTIFICATES = "jakarta.servlet.request.X509Certificate";

    public String remoteAddress;
    /** The header that gave the remote address, and how many items at its end have led there and are still in it. */
    public String addressHeader = "X-Forwarded-For";

    public int hopsTaken;
    public String serverName;
    public int serverPort;
    public boolean secure;
    private final long exchange;
    private final RequestHead head;
    private Map<String, Object> tlsAttributes;

    Endpoints(long exchange, RequestHead head) {
        this.exchange = exchange;
        this.head = head;
        hopsTaken = head.forwardedHops();
        String client = head.field(RequestHead.REMOTE_ADDRESS);
        remoteAddress = hopsTaken > 0 ? client : javaForm(client);
        secure = head.has(RequestHead.SECURE);
        setAuthority(head.field(RequestHead.AUTHORITY));
    }

    /** Takes the server's name and port from the value of a {@code Host} header. */
    private void setAuthority(String authority) {
        int colon = authority.endsWith("]") ? -1 : authority.lastIndexOf(':');
        serverName = colon < 0 ? authority : authority.substring(0, colon);
        serverPort = colon >= 0 && colon + 1 < authority.length()
                ? Integer.parseInt(authority.substring(colon + 1))
                : secure ? 443 : 80;
        if (serverName.isEmpty()) {
            String local = head.field(RequestHead.LOCAL_ADDRESS);
            serverName = local.indexOf(':') < 0 ? local : "[" + local + "]";
            serverPort = head.port(RequestHead.LOCAL_PORT);
        }
    }

    /** Java does not shorten IPv6 addresses, and apps compare them as text. */
    static String javaForm(String address) {
        try {
            return address.indexOf(':') < 0
                    ? address
                    : InetAddress.getByName(address).getHostAddress();
        } catch (UnknownHostException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    /** The start of the request's URL, up to its path. */
    public static String origin(ServletRequest request) {
        String scheme = request.getScheme();
        int port = request.getServerPort();
        return scheme + "://" + request.getServerName()
                + (port == (scheme.equals("https") ? 443 : 80) ? "" : ":" + port);
    }

    Object tlsAttribute(String name) {
        return name.startsWith("jakarta.servlet.request.") ? tlsAttributes().get(name) : null;
    }

    Map<String, Object> tlsAttributes() {
        if (tlsAttributes != null) return tlsAttributes;
        Map<String, Object> attributes = new HashMap<>();
        byte[] encoded = Native.tlsSession(exchange);
        if (encoded != null) {
            Node session = Node.decode(encoded);
            String suite = session.text("cipher_suite");
            attributes.put("jakarta.servlet.request.secure_protocol", session.text("protocol"));
            attributes.put("jakarta.servlet.request.cipher_suite", suite);
            attributes.put("jakarta.servlet.request.key_size", suite.contains("AES_128") ? 128 : 256);
            if (!session.text("certificates").isEmpty()) {
                attributes.put(CERTIFICATES, parse(HexFormat.of().parseHex(session.text("certificates"))));
            }
        }
        return tlsAttributes = attributes;
    }

    private static X509Certificate[] parse(byte[] chain) {
        try {
            return CertificateFactory.getInstance("X.509")
                    .generateCertificates(new ByteArrayInputStream(chain))
                    .toArray(new X509Certificate[0]);
        } catch (CertificateException unreadable) {
            throw new IllegalStateException("cannot read the client's certificate", unreadable);
        }
    }

    @Override
    public String getConnectionId() {
        return Long.toString(head.connectionId());
    }

    @Override
    public String getProtocol() {
        if (head.has(RequestHead.HTTP_2)) return isSecure() ? "h2" : "h2c";
        return head.has(RequestHead.HTTP_1_0) ? "http/1.0" : "http/1.1";
    }

    @Override
    public String getProtocolConnectionId() {
        return "";
    }

    @Override
    public boolean isSecure() {
        return head.has(RequestHead.TLS);
    }
}
