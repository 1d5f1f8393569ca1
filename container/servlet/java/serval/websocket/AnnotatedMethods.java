package serval.websocket;

import jakarta.websocket.CloseReason;
import jakarta.websocket.DecodeException;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.Endpoint;
import jakarta.websocket.EndpointConfig;
import jakarta.websocket.MessageHandler;
import jakarta.websocket.OnClose;
import jakarta.websocket.OnError;
import jakarta.websocket.OnMessage;
import jakarta.websocket.OnOpen;
import jakarta.websocket.Session;
import java.io.IOException;
import java.lang.annotation.Annotation;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import serval.bridge.Log;

/** The {@code @OnOpen}, {@code @OnMessage}, {@code @OnError} and {@code @OnClose} methods of a class. */
final class AnnotatedMethods {
    private final Callback open;
    private final Callback close;
    private final Callback error;
    private final List<Callback> messages = new ArrayList<>();

    AnnotatedMethods(Class<?> type, EndpointConfig config) throws DeploymentException {
        open = only(type, OnOpen.class, EndpointConfig.class);
        close = only(type, OnClose.class, CloseReason.class);
        error = only(type, OnError.class, Throwable.class);
        if (error != null && error.subject == null) {
            throw new DeploymentException(error.method + " needs a Throwable parameter");
        }
        Set<Integer> taken = new HashSet<>();
        for (Method method : marked(type, OnMessage.class)) {
            Callback callback = new Callback(method, null);
            List<Integer> opcodes = callback.subject == null
                    ? List.of()
                    : Receivers.opcodes(callback.subject, callback.isPartial, config);
            if (opcodes.isEmpty()) {
                throw new DeploymentException(
                        method + " has no parameter that a message can be given as; does it lack a decoder?");
            }
            for (int opcode : opcodes) {
                if (!taken.add(opcode)) {
                    throw new DeploymentException(
                            method + " takes the same kind of message as another @OnMessage method");
                }
            }
            messages.add(callback);
        }
    }

    private static Callback only(Class<?> type, Class<? extends Annotation> marker, Class<?> subject)
            throws DeploymentException {
        List<Method> methods = marked(type, marker);
        if (methods.size() > 1) {
            throw new DeploymentException(type.getName() + " has more than one @" + marker.getSimpleName() + " method");
        }
        return methods.isEmpty() ? null : new Callback(methods.get(0), subject);
    }

    private static List<Method> marked(Class<?> type, Class<? extends Annotation> marker) throws DeploymentException {
        for (Class<?> owner = type; owner != null && owner != Object.class; owner = owner.getSuperclass()) {
            for (Method method : owner.getDeclaredMethods()) {
                if (method.isAnnotationPresent(marker) && !Modifier.isPublic(method.getModifiers())) {
                    throw new DeploymentException(method + " must be public");
                }
            }
        }
        List<Method> all = Arrays.stream(type.getMethods())
                .filter(method -> method.isAnnotationPresent(marker))
                .toList();
        // A bridge has the annotations of its method. It is the only one in sight if that method's class is not public.
        return all.stream()
                .filter(method -> !method.isBridge()
                        || all.stream()
                                .noneMatch(it -> !it.isBridge() && it.getName().equals(method.getName())))
                .toList();
    }

    Endpoint endpoint(Object instance, Log log) {
        return new Endpoint() {
            @Override
            public void onOpen(Session given, EndpointConfig config) {
                SocketSession session = (SocketSession) given;
                for (Callback callback : messages) listen(session, callback, instance);
                try {
                    if (open != null) open.call(instance, session, config, true);
                } catch (DecodeException badPath) {
                    onError(session, badPath);
                    session.close(
                            new CloseReason(CloseReason.CloseCodes.CANNOT_ACCEPT, "A path parameter is malformed"));
                }
            }

            @Override
            public void onClose(Session session, CloseReason reason) {
                if (close != null) close.callLeniently(instance, session, reason);
            }

            @Override
            public void onError(Session session, Throwable failure) {
                if (error != null) error.callLeniently(instance, session, failure);
                else if (failure instanceof IOException)
                    log.debug("a WebSocket of " + instance.getClass().getName() + " failed: " + failure);
                else
                    log.error(
                            "the WebSocket endpoint " + instance.getClass().getName()
                                    + " failed, and has no @OnError method",
                            failure);
            }
        };
    }

    private static void listen(SocketSession session, Callback callback, Object instance) {
        long size = callback.method.getAnnotation(OnMessage.class).maxMessageSize();
        if (size >= 0 && !callback.isPartial) {
            List<Integer> opcodes = Receivers.opcodes(callback.subject, false, session.config);
            if (opcodes.contains(Opcode.TEXT)) {
                session.setMaxTextMessageBufferSize((int) Math.min(size, Integer.MAX_VALUE));
            }
            if (opcodes.contains(Opcode.BINARY)) {
                session.setMaxBinaryMessageBufferSize((int) Math.min(size, Integer.MAX_VALUE));
            }
        }
        session.receivers.add(callback.subject, callback.isPartial, new MessageHandler() {}, (message, last) -> {
            Object answer = callback.call(instance, session, message, last);
            if (answer != null && session.isOpen()) session.getBasicRemote().sendObject(answer);
        });
    }
}
