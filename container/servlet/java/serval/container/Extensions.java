package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import serval.bridge.Node;
import serval.javax.TranslatedFiles;
import serval.jsp.Pages;
import serval.naming.Injection;
import serval.naming.Names;
import serval.shared.NamingScope;
import serval.websocket.WebSockets;

/**
 * What lies beyond the Servlet API: JNDI, JSP, WebSocket and the names of Java EE. Each is loaded when an app first
 * uses it.
 */
final class Extensions implements NamingScope {
    static final String WEB_SOCKETS = "jakarta.websocket.server.ServerContainer";
    /** The initializer that deploys endpoints on Tomcat. */
    private static final String TOMCAT_WEB_SOCKETS = "org.apache.tomcat.websocket.server.WsSci";
    /** The one that adds the listeners of tag libraries. */
    private static final String TOMCAT_PAGES = "org.apache.jasper.servlet.JasperInitializer";

    /** Whether the app was built for {@code javax.servlet}. */
    final boolean isJavax;

    private final Application app;
    private final TranslatedFiles translated;
    private Names names;
    private volatile WebSockets webSockets;

    Extensions(Application app) {
        this.app = app;
        isJavax = app.model.text("namespace").equals("javax");
        translated = isJavax ? new TranslatedFiles(app.scratchFolder) : null;
        app.loader.setNaming(this);
    }

    /** Runs before the app's own initializers. */
    void install() throws ServletException {
        Node naming = app.model.get("descriptor").get("naming");
        app.components.setInjector(new Injection(app, naming));
        if (!naming.get("resources").fields().isEmpty()
                || !naming.get("environment").fields().isEmpty()) names().start();
        boolean hasTagListeners = app.model.flag("has_tag_listeners") && !app.skipsInitializer(TOMCAT_PAGES);
        if (app.model.flag("has_jsp") || hasTagListeners) Pages.install(app);
        if (!app.model.items("websocket_classes").isEmpty() && !app.skipsInitializer(TOMCAT_WEB_SOCKETS)) {
            webSockets().deploy(app.model.texts("websocket_classes"));
        }
    }

    @Override
    public Object namingContext() {
        return names().context();
    }

    private synchronized Names names() {
        if (names == null) names = new Names(app);
        return names;
    }

    WebSockets webSockets() {
        WebSockets made;
        synchronized (this) {
            if (webSockets != null) return webSockets;
            webSockets = made = new WebSockets(app);
        }
        app.sessions.listeners.add(made);
        app.context.setAttribute(WEB_SOCKETS, made);
        return made;
    }

    /** Answers a request that has passed the filters, if it asks for a WebSocket endpoint of the app. */
    boolean takesHandshake(Exchange exchange, ServletRequest request, ServletResponse response)
            throws IOException, ServletException {
        if (webSockets == null
                || !(request instanceof HttpServletRequest http && response instanceof HttpServletResponse answer))
            return false;
        if (!WebSockets.isHandshake(http)) return false;
        DispatcherType type = http.getDispatcherType();
        if (type == DispatcherType.REQUEST) return webSockets.accept(exchange.request.head.path(), http, answer);
        String rest = http.getPathInfo();
        return type == DispatcherType.FORWARD
                && webSockets.accept(http.getServletPath() + (rest == null ? "" : rest), http, answer);
    }

    void beginDrain() {
        if (webSockets != null) webSockets.closeAll();
    }

    /** The file that the app, or Jasper on its behalf, reads under this name; or null. */
    File resource(String name) {
        File file = app.resources.find(name);
        return isJavax && file != null ? translated.of(name, file) : file;
    }

    /** Templates and computed strings escape translation, and still name the standard attributes as Java EE did. */
    String attributeName(String name) {
        return isJavax && name != null && name.startsWith("javax.") ? TranslatedFiles.translate(name) : name;
    }
}
