package serval.container;

import java.io.IOException;
import java.io.Writer;
import java.nio.ByteBuffer;
import java.nio.CharBuffer;
import java.nio.charset.Charset;
import java.nio.charset.CharsetEncoder;
import java.nio.charset.CodingErrorAction;
import java.nio.charset.StandardCharsets;

/**
 * Encodes text into a response. It holds back nothing but half a surrogate pair, so the response's buffer is the only
 * one.
 */
final class TextEncoder extends Writer {
    private final Output output;
    private final Charset charset;
    /** Null for the charsets in which a piece of text is encoded the same wherever it stands. */
    private final CharsetEncoder stateful;

    private char heldBack;

    TextEncoder(Output output, Charset charset) {
        this.output = output;
        this.charset = charset;
        boolean isStateless = charset == StandardCharsets.UTF_8 || charset == StandardCharsets.ISO_8859_1;
        stateful = isStateless
                ? null
                : charset.newEncoder()
                        .onMalformedInput(CodingErrorAction.REPLACE)
                        .onUnmappableCharacter(CodingErrorAction.REPLACE);
    }

    /** Forgets what was written, as the response's buffer has. */
    void reset() {
        heldBack = 0;
        if (stateful != null) stateful.reset();
    }

    @Override
    public void write(int c) throws IOException {
        if ((char) c < 0x80 && heldBack == 0 && stateful == null) output.write(c);
        else encode(String.valueOf((char) c));
    }

    @Override
    public void write(char[] text, int offset, int count) throws IOException {
        write(new String(text, offset, count), 0, count);
    }

    @Override
    public void write(String text, int offset, int count) throws IOException {
        if (heldBack != 0 || stateful != null || !output.writeAscii(text, offset, count)) {
            encode(text.substring(offset, offset + count));
        }
    }

    private void encode(String text) throws IOException {
        output.lock.enter();
        try {
            if (text.isEmpty()) return;
            if (heldBack != 0) text = heldBack + text;
            char last = text.charAt(text.length() - 1);
            heldBack = Character.isHighSurrogate(last) ? last : 0;
            if (heldBack != 0) text = text.substring(0, text.length() - 1);
            if (stateful == null) {
                byte[] encoded = text.getBytes(charset);
                output.writeText(encoded, encoded.length, text.length());
                return;
            }
            CharBuffer chars = CharBuffer.wrap(text);
            ByteBuffer bytes = ByteBuffer.allocate(Math.min(text.length(), 2048) * 4 + 16);
            for (boolean more = true; more; bytes.clear()) {
                int start = chars.position();
                more = stateful.encode(chars, bytes, false).isOverflow();
                output.writeText(bytes.array(), bytes.position(), chars.position() - start);
            }
        } finally {
            output.lock.leave();
        }
    }

    @Override
    public void flush() throws IOException {
        output.flush();
    }

    @Override
    public void close() throws IOException {
        output.close();
    }
}
