package serval.session;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import serval.bridge.Native;
import serval.text.Refusal;

/** One app's part of Redis or Valkey. {@code sessions.lua} describes the operations and what they keep. */
final class Store {
    private final String app;

    Store(String app) {
        this.app = app;
    }

    /**
     * @param key the session's, or empty for an operation on all
     * @param arguments bytes, or anything else as text
     * @return null if the operation does not apply
     * @throws Refusal if the store does not answer
     */
    Reply ask(String operation, String key, Object... arguments) {
        List<byte[]> fields = new ArrayList<>(arguments.length);
        int size = 0;
        for (Object argument : arguments) {
            byte[] field = argument instanceof byte[] bytes
                    ? bytes
                    : argument.toString().getBytes(StandardCharsets.UTF_8);
            fields.add(field);
            size = Math.addExact(size, Integer.BYTES + field.length);
        }
        ByteBuffer request = ByteBuffer.allocate(size);
        for (byte[] field : fields) request.putInt(field.length).put(field);
        try {
            byte[] reply = Native.askSessionStore(app, operation, key, request.array());
            return reply == null ? null : new Reply(ByteBuffer.wrap(reply));
        } catch (IOException logged) {
            throw new Refusal(503, "The session store is unavailable. Please try again shortly.");
        }
    }

    /** The fields of an answer, to be taken in order. */
    record Reply(ByteBuffer rest) {
        boolean hasMore() {
            return rest.hasRemaining();
        }

        byte[] bytes() {
            byte[] field = new byte[rest.getInt()];
            rest.get(field);
            return field;
        }

        String text() {
            return new String(bytes(), StandardCharsets.UTF_8);
        }

        long number() {
            return Long.parseLong(text());
        }
    }
}
