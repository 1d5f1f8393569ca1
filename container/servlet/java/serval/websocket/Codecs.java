package serval.websocket;

import jakarta.servlet.ServletException;
import jakarta.websocket.DecodeException;
import jakarta.websocket.Decoder;
import jakarta.websocket.DeploymentException;
import jakarta.websocket.EncodeException;
import jakarta.websocket.Encoder;
import jakarta.websocket.EndpointConfig;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.StringReader;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import serval.container.Application;
import serval.container.Components;
import serval.text.Scalars;

/** A session's encoders and decoders. Of those that fit, the first that its endpoint lists is used. */
final class Codecs {
    private static final List<Class<?>> KINDS = List.of(
            Decoder.Text.class,
            Decoder.TextStream.class,
            Decoder.Binary.class,
            Decoder.BinaryStream.class,
            Encoder.Text.class,
            Encoder.TextStream.class,
            Encoder.Binary.class,
            Encoder.BinaryStream.class);

    /** A codec in one of its roles, with the type of the objects that it has there. */
    private record Role(Object codec, Class<?> kind, Class<?> type) {}

    private final List<Encoder> encoders = new ArrayList<>(0);
    private final List<Decoder> decoders = new ArrayList<>(0);
    private final List<Role> roles = new ArrayList<>(0);

    static void check(EndpointConfig config) throws DeploymentException {
        List<Class<?>> all = new ArrayList<>(config.getEncoders());
        all.addAll(config.getDecoders());
        for (Class<?> type : all) {
            if (KINDS.stream().noneMatch(kind -> kind.isAssignableFrom(type))) {
                throw new DeploymentException(type.getName() + " is for neither text nor binary messages");
            }
            try {
                type.getConstructor();
            } catch (NoSuchMethodException absent) {
                throw new DeploymentException(type.getName() + " needs a public constructor without parameters");
            }
        }
    }

    static boolean hasDecoder(EndpointConfig config, Class<?> type, boolean forText) {
        for (Class<?> decoder : config.getDecoders()) {
            for (Class<?> kind : forText ? KINDS.subList(0, 2) : KINDS.subList(2, 4)) {
                if (kind.isAssignableFrom(decoder)
                        && Scalars.boxed(type).isAssignableFrom(Types.argument(decoder, kind))) return true;
            }
        }
        return false;
    }

    void start(Components components, EndpointConfig config) throws ServletException {
        for (Class<? extends Encoder> type : config.getEncoders()) {
            Encoder encoder = components.create(type);
            encoder.init(config);
            encoders.add(encoder);
            enrol(encoder, KINDS.subList(4, 8));
        }
        for (Class<? extends Decoder> type : config.getDecoders()) {
            Decoder decoder = components.create(type);
            decoder.init(config);
            decoders.add(decoder);
            enrol(decoder, KINDS.subList(0, 4));
        }
    }

    private void enrol(Object codec, List<Class<?>> kinds) {
        for (Class<?> kind : kinds) {
            if (kind.isInstance(codec)) roles.add(new Role(codec, kind, Types.argument(codec.getClass(), kind)));
        }
    }

    void stop(Application app) {
        for (Encoder encoder : encoders) dispose(app, encoder, encoder::destroy);
        for (Decoder decoder : decoders) dispose(app, decoder, decoder::destroy);
    }

    private static void dispose(Application app, Object codec, Runnable destroy) {
        try {
            destroy.run();
        } catch (RuntimeException | LinkageError failure) {
            app.log.error(codec.getClass().getName() + " failed to stop", failure);
        }
        app.components.dispose(codec);
    }

    /** @param data a {@code String} or a {@code byte[]} */
    Object decode(Object data, Class<?> type) throws DecodeException, IOException {
        for (Role role : roles) {
            if (!Scalars.boxed(type).isAssignableFrom(role.type)) continue;
            if (data instanceof String text) {
                if (role.kind == Decoder.Text.class
                        && role.codec instanceof Decoder.Text<?> decoder
                        && decoder.willDecode(text)) return decoder.decode(text);
                if (role.kind == Decoder.TextStream.class) {
                    return ((Decoder.TextStream<?>) role.codec).decode(new StringReader(text));
                }
            } else if (data instanceof byte[] bytes) {
                if (role.kind == Decoder.Binary.class
                        && role.codec instanceof Decoder.Binary<?> decoder
                        && decoder.willDecode(ByteBuffer.wrap(bytes))) {
                    return decoder.decode(ByteBuffer.wrap(bytes));
                }
                if (role.kind == Decoder.BinaryStream.class) {
                    return ((Decoder.BinaryStream<?>) role.codec).decode(new ByteArrayInputStream(bytes));
                }
            }
        }
        String complaint = "no decoder makes a " + type.getName() + " of the message";
        if (!(data instanceof String text)) throw new DecodeException(ByteBuffer.wrap((byte[]) data), complaint);
        if (Scalars.includes(type)) return Types.parse(text, type);
        throw new DecodeException(text, complaint);
    }

    /** Gives a {@code String} or a {@code ByteBuffer}. */
    @SuppressWarnings("unchecked")
    Object encode(Object object) throws EncodeException, IOException {
        for (Role role : roles) {
            if (!role.type.isInstance(object)) continue;
            if (role.kind == Encoder.Text.class) return ((Encoder.Text<Object>) role.codec).encode(object);
            if (role.kind == Encoder.Binary.class) return ((Encoder.Binary<Object>) role.codec).encode(object);
            if (role.kind == Encoder.TextStream.class) {
                StringWriter text = new StringWriter();
                ((Encoder.TextStream<Object>) role.codec).encode(object, text);
                return text.toString();
            }
            if (role.kind == Encoder.BinaryStream.class) {
                ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                ((Encoder.BinaryStream<Object>) role.codec).encode(object, bytes);
                return ByteBuffer.wrap(bytes.toByteArray());
            }
        }
        if (object instanceof ByteBuffer) return object;
        if (object instanceof byte[] bytes) return ByteBuffer.wrap(bytes);
        if (Scalars.includes(object.getClass())) return object.toString();
        throw new EncodeException(
                object, "the endpoint has no encoder for " + object.getClass().getName());
    }
}
