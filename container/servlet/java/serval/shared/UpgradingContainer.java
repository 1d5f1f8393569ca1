package serval.shared;

import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.server.ServerContainer;
import jakarta.websocket.server.ServerEndpointConfig;
import java.io.IOException;
import java.util.Map;

/** Stands in for Tomcat's WebSocket container in {@code javax} apps, which had no standard way to upgrade a request. */
public abstract class UpgradingContainer implements ServerContainer {
    protected UpgradingContainer() {}

    public final void doUpgrade(
            HttpServletRequest request,
            HttpServletResponse response,
            ServerEndpointConfig config,
            Map<String, String> pathParameters)
            throws IOException, DeploymentException {
        upgradeHttpToWebSocket(request, response, config, pathParameters);
    }
}
