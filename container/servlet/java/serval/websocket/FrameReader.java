package serval.websocket;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.util.Arrays;

/**
 * Turns the bytes from a client, in pieces of any size, into messages (RFC 6455, section 5). Buffers grow only as data
 * arrives.
 */
final class FrameReader {
    private static final byte[] NOTHING = {};
    private static final int LONGEST_CHARACTER = 4;
    private static final int LARGEST_ARRAY = Integer.MAX_VALUE - 16;

    private final Connection connection;
    private boolean ignoring;

    private final byte[] header = new byte[14];
    private int headerLength;
    /** What is left of the frame's payload; negative while its header is read. */
    private long remaining = -1;

    private int maskPosition;
    private ByteBuffer control;

    /** The opcode of the message being read, or 0. */
    private int kind;
    /** Null if the app takes no such message. */
    private Receivers.Receiver receiver;

    private int limit;
    private byte[] message = NOTHING;
    private int size;

    FrameReader(Connection connection) {
        this.connection = connection;
    }

    void ignoreTheRest() {
        ignoring = true;
        message = NOTHING;
    }

    /** Unmasks {@code data} in place. */
    void feed(byte[] data, int end) throws Violation {
        int at = 0;
        while (at < end && !ignoring) {
            if (remaining < 0) {
                header[headerLength++] = data[at++];
                if (headerLength == 2) checkStart();
                if (headerLength < 2 || headerLength < 2 + lengthBytes() + 4) continue;
                beginFrame();
            } else {
                int count = (int) Math.min(remaining, end - at);
                for (int i = at; i < at + count; i++) data[i] ^= header[headerLength - 4 + (maskPosition++ & 3)];
                if (control != null) control.put(data, at, count);
                else if (receiver != null) append(data, at, count);
                at += count;
                remaining -= count;
            }
            if (remaining == 0) endFrame();
        }
    }

    private int opcode() {
        return header[0] & 0x0f;
    }

    private boolean isFinal() {
        return header[0] < 0;
    }

    private int lengthBytes() {
        int length = header[1] & 0x7f;
        return length == 127 ? 8 : length == 126 ? 2 : 0;
    }

    private void checkStart() throws Violation {
        int opcode = opcode();
        require((header[0] & 0x70) == 0, "A reserved bit is set");
        require(header[1] < 0, "A client must mask its frames");
        require((opcode & 7) <= Opcode.BINARY, "The opcode is unknown");
        if (Opcode.isControl(opcode))
            require(isFinal() && lengthBytes() == 0, "A control frame is fragmented or too long");
        else require((opcode == Opcode.CONTINUATION) == (kind != 0), "The fragments are out of order");
    }

    private static void require(boolean condition, String complaint) throws Violation {
        if (!condition) throw new Violation(CloseCodes.PROTOCOL_ERROR, complaint);
    }

    private void beginFrame() throws Violation {
        long length = lengthBytes() == 0 ? header[1] & 0x7f : 0;
        for (int i = 0; i < lengthBytes(); i++) length = length << 8 | header[2 + i] & 0xff;
        require(length >= 0, "The length is out of range");
        remaining = length;
        maskPosition = 0;
        if (Opcode.isControl(opcode())) {
            control = ByteBuffer.allocate((int) length);
            return;
        }
        SocketSession session = connection.session;
        if (kind == 0) {
            kind = opcode();
            receiver = session.receivers.of(kind);
            limit = kind == Opcode.TEXT
                    ? session.getMaxTextMessageBufferSize()
                    : session.getMaxBinaryMessageBufferSize();
        }
        if (receiver != null && !receiver.isPartial() && length > capacity() - size) throw tooBig();
    }

    /** In bytes. The limit on whole texts counts characters, which take up to three. */
    private int capacity() {
        if (receiver.isPartial()) return Math.min(Math.max(limit, LONGEST_CHARACTER), LARGEST_ARRAY);
        return (int) Math.min(kind == Opcode.TEXT ? 3L * limit : limit, LARGEST_ARRAY);
    }

    private Violation tooBig() {
        return new Violation(CloseCodes.TOO_BIG, "The message is over the limit of " + limit);
    }

    private void append(byte[] data, int at, int count) throws Violation {
        while (count > 0) {
            if (size == capacity()) deliver(false);
            int taken = Math.min(count, capacity() - size);
            if (size + taken > message.length) {
                message = Arrays.copyOf(message, (int) Math.min(capacity(), Math.max(size + taken, 2L * size)));
            }
            System.arraycopy(data, at, message, size, taken);
            size += taken;
            at += taken;
            count -= taken;
        }
    }

    private void endFrame() throws Violation {
        remaining = -1;
        headerLength = 0;
        if (control != null) {
            byte[] payload = control.array();
            control = null;
            handleControl(payload);
            return;
        }
        if (receiver != null && (isFinal() || receiver.isPartial())) deliver(isFinal());
        if (isFinal()) kind = 0;
    }

    private void deliver(boolean last) throws Violation {
        int length = kind == Opcode.TEXT && !last ? wholeCharacters() : size;
        if (length == 0 && !last) return;
        Object data = kind == Opcode.TEXT
                ? text(message, 0, length)
                : length == message.length ? message : Arrays.copyOf(message, length);
        if (data instanceof String text && !receiver.isPartial() && text.length() > limit) throw tooBig();
        message = length == size ? NOTHING : Arrays.copyOfRange(message, length, size);
        size = message.length;
        connection.call(() -> receiver.sink().accept(data, last));
    }

    /** The length of the buffer without a character that has only begun. */
    private int wholeCharacters() {
        for (int back = 1; back < LONGEST_CHARACTER && back <= size; back++) {
            int leadingOnes = Integer.numberOfLeadingZeros(~(message[size - back] << 24));
            if (leadingOnes != 1) return leadingOnes > back ? size - back : size;
        }
        return size;
    }

    private static String text(byte[] bytes, int offset, int length) throws Violation {
        String text = new String(bytes, offset, length, UTF_8);
        try {
            // The quick decoder has either met this character or put it for a fault.
            return text.indexOf('\ufffd') < 0
                    ? text
                    : UTF_8.newDecoder()
                            .decode(ByteBuffer.wrap(bytes, offset, length))
                            .toString();
        } catch (CharacterCodingException malformed) {
            throw new Violation(CloseCodes.NOT_CONSISTENT, "The text is not UTF-8");
        }
    }

    private void handleControl(byte[] payload) throws Violation {
        if (opcode() == Opcode.PING) {
            // If this fails the connection is ending anyway.
            connection.outbox.send(Opcode.PONG, ByteBuffer.wrap(payload));
        } else if (opcode() == Opcode.PONG) {
            Receivers.Receiver listener = connection.session.receivers.of(Opcode.PONG);
            if (listener != null) connection.call(() -> listener.sink().accept(payload, true));
        } else {
            require(payload.length != 1, "The close code is cut short");
            int code = payload.length == 0 ? 1000 : (payload[0] & 0xff) << 8 | payload[1] & 0xff;
            require(Outbox.isSendable(code), "The close code is not allowed");
            String phrase = payload.length > 2 ? text(payload, 2, payload.length - 2) : "";
            ignoreTheRest();
            connection.closedByPeer(new CloseReason(CloseCodes.getCloseCode(code), phrase));
        }
    }
}
