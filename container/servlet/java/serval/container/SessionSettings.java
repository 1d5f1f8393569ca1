package serval.container;

import jakarta.servlet.SessionCookieConfig;
import jakarta.servlet.SessionTrackingMode;
import jakarta.servlet.http.Cookie;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import serval.bridge.Node;

/** How an app's sessions are tracked, and how long they last. */
public final class SessionSettings implements SessionCookieConfig {
    private static final String SSL_REFUSED = "session tracking by SSL is not supported; use COOKIE or URL";

    private final Context context;
    /** The settings of {@code context.xml}. */
    private final Node tomcat;

    int timeoutMinutes;
    boolean byCookie;
    boolean byUrl;
    private String name;
    private final Map<String, String> attributes = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    SessionSettings(Context context, Node config, Node tomcat) {
        this.context = context;
        this.tomcat = tomcat;
        timeoutMinutes = (int) config.number("timeout_minutes", 30);
        List<String> modes = List.of(config.texts("tracking_modes"));
        if (modes.contains("SSL")) throw new IllegalArgumentException(SSL_REFUSED);
        byCookie = modes.isEmpty() || modes.contains("COOKIE");
        byUrl = modes.isEmpty() || modes.contains("URL");
        Node cookie = config.get("cookie");
        name = cookie.text("name");
        attributes.putAll(cookie.table("attributes"));
        put("Domain", cookie.text("domain"));
        put("Path", cookie.text("path"));
        put("Max-Age", cookie.text("max_age"));
        put("Secure", cookie.text("secure"));
        put("HttpOnly", cookie.text("http_only", tomcat.flag("scripts_may_read_cookie") ? null : "true"));
    }

    private void put(String attribute, String value) {
        if (value != null) attributes.put(attribute, value);
    }

    void setModes(Set<SessionTrackingMode> modes) {
        if (modes.contains(SessionTrackingMode.SSL)) throw new IllegalArgumentException(SSL_REFUSED);
        byCookie = modes.contains(SessionTrackingMode.COOKIE);
        byUrl = modes.contains(SessionTrackingMode.URL);
    }

    Set<SessionTrackingMode> modes() {
        Set<SessionTrackingMode> modes = EnumSet.noneOf(SessionTrackingMode.class);
        if (byCookie) modes.add(SessionTrackingMode.COOKIE);
        if (byUrl) modes.add(SessionTrackingMode.URL);
        return modes;
    }

    int timeoutSeconds() {
        return (int) Math.min(Integer.MAX_VALUE, Math.max(-1, timeoutMinutes * 60L));
    }

    String cookieName() {
        return tomcat.text("cookie_name", name != null ? name : "JSESSIONID");
    }

    String pathParameterName() {
        return tomcat.text("cookie_name", name != null ? name : "jsessionid");
    }

    String cookiePath() {
        String path = tomcat.text("cookie_path", getPath());
        if (path != null && !path.isEmpty()) return path;
        return context.getContextPath().isEmpty() ? "/" : context.getContextPath();
    }

    Cookie cookie(String id, boolean secure) {
        Cookie cookie = new Cookie(cookieName(), id);
        for (Map.Entry<String, String> attribute : attributes.entrySet()) {
            cookie.setAttribute(attribute.getKey(), attribute.getValue());
        }
        String path = cookiePath();
        cookie.setPath(tomcat.flag("cookie_path_ends_in_slash") && !path.endsWith("/") ? path + "/" : path);
        if (tomcat.text("cookie_domain") != null) cookie.setDomain(tomcat.text("cookie_domain"));
        if (secure) cookie.setSecure(true);
        // As on Tomcat, neither the descriptor nor code can take it away without context.xml.
        if (!tomcat.flag("scripts_may_read_cookie")) cookie.setHttpOnly(true);
        return cookie;
    }

    @Override
    public void setName(String newName) {
        context.checkConfigurable();
        name = newName;
    }

    @Override
    public String getName() {
        return name;
    }

    @Override
    public void setDomain(String domain) {
        setAttribute("Domain", domain);
    }

    @Override
    public String getDomain() {
        return getAttribute("Domain");
    }

    @Override
    public void setPath(String path) {
        setAttribute("Path", path);
    }

    @Override
    public String getPath() {
        return getAttribute("Path");
    }

    /** RFC 6265 has no comments. */
    @Override
    @SuppressWarnings("removal")
    public void setComment(String comment) {
        context.checkConfigurable();
    }

    @Override
    @SuppressWarnings("removal")
    public String getComment() {
        return null;
    }

    @Override
    public void setHttpOnly(boolean httpOnly) {
        setAttribute("HttpOnly", Boolean.toString(httpOnly));
    }

    @Override
    public boolean isHttpOnly() {
        return isSet("HttpOnly");
    }

    @Override
    public void setSecure(boolean secure) {
        setAttribute("Secure", Boolean.toString(secure));
    }

    @Override
    public boolean isSecure() {
        return isSet("Secure");
    }

    private boolean isSet(String flag) {
        return !attributes.getOrDefault(flag, "false").equalsIgnoreCase("false");
    }

    @Override
    public void setMaxAge(int seconds) {
        setAttribute("Max-Age", Integer.toString(seconds));
    }

    @Override
    public int getMaxAge() {
        return Integer.parseInt(attributes.getOrDefault("Max-Age", "-1"));
    }

    @Override
    public void setAttribute(String attribute, String value) {
        context.checkConfigurable();
        // The API's own checks of the name and the value.
        new Cookie("checked", "").setAttribute(attribute, value);
        attributes.remove(attribute);
        put(attribute, value);
    }

    @Override
    public String getAttribute(String attribute) {
        return attributes.get(attribute);
    }

    @Override
    public Map<String, String> getAttributes() {
        return Collections.unmodifiableMap(attributes);
    }
}
