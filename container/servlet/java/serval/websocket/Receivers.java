package serval.websocket;

import jakarta.websocket.DecodeException;
import jakarta.websocket.EndpointConfig;
import jakarta.websocket.MessageHandler;
import jakarta.websocket.PongMessage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.Reader;
import java.io.StringReader;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.text.Scalars;

/** A session's message handlers: at most one each for text, binary and pong messages. */
final class Receivers {
    interface Sink {
        void accept(Object message, boolean last) throws Throwable;
    }

    /** @param sink takes a {@code String} for text, and otherwise a {@code byte[]} */
    record Receiver(MessageHandler handler, boolean isPartial, Sink sink) {}

    public record Pong(ByteBuffer getApplicationData) implements PongMessage {}

    private final Codecs codecs;
    private final EndpointConfig config;
    private final Map<Integer, Receiver> byOpcode = new ConcurrentHashMap<>(4);

    Receivers(Codecs codecs, EndpointConfig config) {
        this.codecs = codecs;
        this.config = config;
    }

    /** The kinds of message that can be given as {@code type}. */
    static List<Integer> opcodes(Class<?> type, boolean isPartial, EndpointConfig config) {
        if (type == String.class || type == Reader.class && !isPartial) return List.of(Opcode.TEXT);
        if (type == ByteBuffer.class || type == byte[].class || type == InputStream.class && !isPartial) {
            return List.of(Opcode.BINARY);
        }
        if (isPartial) return List.of();
        if (type == PongMessage.class) return List.of(Opcode.PONG);
        List<Integer> opcodes = new ArrayList<>();
        if (Codecs.hasDecoder(config, type, true)) opcodes.add(Opcode.TEXT);
        if (Codecs.hasDecoder(config, type, false)) opcodes.add(Opcode.BINARY);
        return opcodes.isEmpty() && Scalars.includes(type) ? List.of(Opcode.TEXT) : opcodes;
    }

    /** @param sink takes messages as {@code type} */
    synchronized void add(Class<?> type, boolean isPartial, MessageHandler handler, Sink sink) {
        List<Integer> opcodes = opcodes(type, isPartial, config);
        if (opcodes.isEmpty()) {
            throw new IllegalStateException(
                    "no message can be given as " + (isPartial ? "parts of " : "") + type.getName());
        }
        if (opcodes.stream().anyMatch(byOpcode::containsKey)) {
            throw new IllegalStateException("the session already has a handler for this kind of message");
        }
        Receiver receiver = new Receiver(handler, isPartial, (data, last) -> sink.accept(convert(data, type), last));
        for (int opcode : opcodes) byOpcode.put(opcode, receiver);
    }

    private Object convert(Object data, Class<?> type) throws DecodeException, IOException {
        if (type == data.getClass()) return data;
        if (type == Reader.class) return new StringReader((String) data);
        if (type == ByteBuffer.class) return ByteBuffer.wrap((byte[]) data);
        if (type == InputStream.class) return new ByteArrayInputStream((byte[]) data);
        if (type == PongMessage.class) return new Pong(ByteBuffer.wrap((byte[]) data));
        return codecs.decode(data, type);
    }

    Receiver of(int opcode) {
        return byOpcode.get(opcode);
    }

    synchronized void remove(MessageHandler handler) {
        byOpcode.values().removeIf(receiver -> receiver.handler == handler);
    }

    Set<MessageHandler> handlers() {
        Set<MessageHandler> handlers = new HashSet<>();
        for (Receiver receiver : byOpcode.values()) handlers.add(receiver.handler);
        return handlers;
    }
}
