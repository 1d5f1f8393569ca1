package serval.container;

import jakarta.servlet.ServletException;
import serval.bridge.Node;
import serval.jsp.Pages;

/** Sets up what lies beyond the Servlet API, for the apps that use it. Runs before an app's own initializers. */
final class Extensions {
    private Extensions() {}

    static void install(Application app) throws ServletException {
        Node naming = app.model.get("descriptor").get("naming");
        if (app.model.text("namespace").equals("javax")) throw new StartFailure("javax.servlet apps are not supported");
        if (!naming.get("resources").fields().isEmpty()) throw new StartFailure("JNDI resources are not supported");
        if (app.model.flag("has_jsp")) Pages.install(app);
        if (!app.model.items("websocket_classes").isEmpty()) app.log.warn("WebSocket is not supported: the app's endpoints are not served");
    }
}
