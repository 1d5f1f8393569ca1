package serval.websocket;

import jakarta.websocket.EncodeException;
import jakarta.websocket.RemoteEndpoint;
import java.io.IOException;
import java.io.OutputStream;
import java.io.OutputStreamWriter;
import java.io.Writer;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** Sends messages, and waits while the peer is behind. */
public final class BasicRemote extends Remote implements RemoteEndpoint.Basic {
    private static final int FRAGMENT_BYTES = 8192;

    /** The first half of a character whose second half starts the next part. */
    private String heldBack = "";

    BasicRemote(Connection connection) {
        super(connection);
    }

    @Override
    public void sendText(String text) throws IOException {
        outbox().await(send(text));
    }

    @Override
    public void sendBinary(ByteBuffer data) throws IOException {
        outbox().await(send(data));
    }

    @Override
    public void sendObject(Object object) throws IOException, EncodeException {
        outbox().await(send(connection.session.codecs.encode(given(object))));
    }

    @Override
    public void sendText(String part, boolean last) throws IOException {
        String text = heldBack + given(part);
        int end = !last && !text.isEmpty() && Character.isHighSurrogate(text.charAt(text.length() - 1))
                ? text.length() - 1
                : text.length();
        heldBack = text.substring(end);
        outbox().await(outbox().sendPart(Opcode.TEXT, bytes(text.substring(0, end)), last));
    }

    @Override
    public void sendBinary(ByteBuffer part, boolean last) throws IOException {
        outbox().await(outbox().sendPart(Opcode.BINARY, given(part), last));
    }

    @Override
    public OutputStream getSendStream() {
        return new Fragments(Opcode.BINARY);
    }

    @Override
    public Writer getSendWriter() {
        return new OutputStreamWriter(new Fragments(Opcode.TEXT), StandardCharsets.UTF_8);
    }

    /** One message, sent in parts as it is written. */
    private final class Fragments extends OutputStream {
        private final int opcode;
        private ByteBuffer buffer = ByteBuffer.allocate(FRAGMENT_BYTES);

        Fragments(int opcode) {
            this.opcode = opcode;
        }

        @Override
        public void write(int value) throws IOException {
            write(new byte[] {(byte) value}, 0, 1);
        }

        @Override
        public void write(byte[] data, int offset, int count) throws IOException {
            Objects.checkFromIndexSize(offset, count, data.length);
            if (buffer == null) throw new IOException("the message has been completed");
            for (int end = offset + count; offset < end; offset += count) {
                if (!buffer.hasRemaining()) flush();
                buffer.put(data, offset, count = Math.min(end - offset, buffer.remaining()));
            }
        }

        @Override
        public void flush() throws IOException {
            if (buffer == null || buffer.position() == 0) return;
            outbox().await(outbox().sendPart(opcode, buffer.flip(), false));
            buffer.clear();
        }

        @Override
        public void close() throws IOException {
            ByteBuffer rest = buffer;
            buffer = null;
            if (rest != null) outbox().await(outbox().sendPart(opcode, rest.flip(), true));
        }
    }
}
