package serval.websocket;

import jakarta.websocket.DeploymentException;
import jakarta.websocket.Endpoint;
import jakarta.websocket.server.ServerEndpoint;
import jakarta.websocket.server.ServerEndpointConfig;
import jakarta.websocket.server.ServerEndpointConfig.Configurator;
import java.lang.reflect.Modifier;
import java.util.List;

/**
 * An endpoint that has been checked.
 *
 * @param methods null for a subclass of {@link Endpoint}
 */
record Deployment(ServerEndpointConfig config, AnnotatedMethods methods) {
    static Deployment of(ServerEndpointConfig config) throws DeploymentException {
        Class<?> type = config.getEndpointClass();
        Codecs.check(config);
        return new Deployment(
                config, Endpoint.class.isAssignableFrom(type) ? null : new AnnotatedMethods(type, config));
    }

    static Deployment of(Class<?> type) throws DeploymentException {
        ServerEndpoint annotation = type.getAnnotation(ServerEndpoint.class);
        if (annotation == null || !Modifier.isPublic(type.getModifiers()) || Modifier.isAbstract(type.getModifiers())) {
            throw new DeploymentException(type.getName() + " must be a public, concrete class with @ServerEndpoint");
        }
        try {
            Class<? extends Configurator> configurator = annotation.configurator();
            return of(ServerEndpointConfig.Builder.create(type, annotation.value())
                    .subprotocols(List.of(annotation.subprotocols()))
                    .encoders(List.of(annotation.encoders()))
                    .decoders(List.of(annotation.decoders()))
                    .configurator(
                            configurator == Configurator.class
                                    ? null
                                    : configurator.getConstructor().newInstance())
                    .build());
        } catch (ReflectiveOperationException | IllegalArgumentException | IllegalStateException unusable) {
            throw new DeploymentException("cannot configure " + type.getName() + ": " + unusable, unusable);
        }
    }

    /** Each connection has its own user properties, which start as the endpoint's. */
    ServerEndpointConfig copyOfConfig() {
        ServerEndpointConfig copy = ServerEndpointConfig.Builder.create(config.getEndpointClass(), config.getPath())
                .subprotocols(config.getSubprotocols())
                .extensions(config.getExtensions())
                .encoders(config.getEncoders())
                .decoders(config.getDecoders())
                .configurator(config.getConfigurator())
                .build();
        copy.getUserProperties().putAll(config.getUserProperties());
        return copy;
    }
}
