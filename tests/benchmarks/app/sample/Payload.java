package sample;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Random;

/** A body of any length that both ends can make and check in constant memory. */
public final class Payload {
    private static final int PIECE = 16 << 10;
    /** A prime, so that a lost or repeated buffer shows. */
    private static final int PERIOD = 65_521;
    private static final byte[] BYTES = new byte[PERIOD + PIECE];

    static {
        new Random(1).nextBytes(BYTES);
        System.arraycopy(BYTES, 0, BYTES, PERIOD, PIECE);
    }

    private Payload() {}

    public static void write(OutputStream out, long length) throws IOException {
        for (long done = 0; done < length; done += PIECE) {
            out.write(BYTES, (int) (done % PERIOD), (int) Math.min(PIECE, length - done));
        }
    }

    /** Reads to the end and returns the length. */
    public static long check(InputStream in) throws IOException {
        byte[] piece = new byte[PIECE];
        long done = 0;
        for (int count; (count = in.read(piece)) >= 0; done += count) {
            int from = (int) (done % PERIOD);
            if (!Arrays.equals(piece, 0, count, BYTES, from, from + count)) {
                throw new IOException("wrong bytes after " + done);
            }
        }
        return done;
    }
}
