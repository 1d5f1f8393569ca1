package serval.shared;

import jakarta.websocket.Extension;
import jakarta.websocket.server.ServerEndpointConfig;
import java.lang.reflect.InvocationTargetException;
import java.util.List;

/** What a WebSocket configurator does unless an app overrides it. The API finds this class as a service. */
public final class DefaultConfigurator extends ServerEndpointConfig.Configurator {
    public DefaultConfigurator() {}

    /** The client's first choice among those that the endpoint speaks. */
    @Override
    public String getNegotiatedSubprotocol(List<String> supported, List<String> requested) {
        for (String protocol : requested) {
            if (supported.contains(protocol)) return protocol;
        }
        return "";
    }

    @Override
    public List<Extension> getNegotiatedExtensions(List<Extension> installed, List<Extension> requested) {
        return requested.stream()
                .filter(wanted -> installed.stream().anyMatch(it -> it.getName().equals(wanted.getName())))
                .toList();
    }

    @Override
    public boolean checkOrigin(String origin) {
        return true;
    }

    @Override
    public <T> T getEndpointInstance(Class<T> type) throws InstantiationException {
        try {
            return type.getConstructor().newInstance();
        } catch (ReflectiveOperationException failure) {
            InstantiationException refusal = new InstantiationException("cannot make the endpoint " + type.getName());
            refusal.initCause(failure instanceof InvocationTargetException ? failure.getCause() : failure);
            throw refusal;
        }
    }
}
