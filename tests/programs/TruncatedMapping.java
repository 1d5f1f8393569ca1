import java.io.RandomAccessFile;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;

/** Using a mapped file that has been truncated throws, and the mapping works again once the file has grown back. */
public class TruncatedMapping {
    static final int SIZE = 1 << 20;

    public static void main(String[] arguments) throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            MappedByteBuffer buffer = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, SIZE);
            file.setLength(0);
            attempt(() -> buffer.get(8));
            attempt(() -> buffer.putLong(SIZE / 2, 1));
            attempt(() -> buffer.get(0, new byte[SIZE]));
            file.setLength(SIZE);
            buffer.put(8, (byte) 7);
            file.seek(8);
            System.out.println(file.read() + " " + buffer.getLong(SIZE / 2));
        }
    }

    /** The error may come a little after the access. */
    static void attempt(Runnable access) {
        try {
            while (true) {
                access.run();
                Thread.yield();
            }
        } catch (InternalError error) {
            System.out.println(error.getMessage().contains("unsafe memory access"));
        }
    }
}
