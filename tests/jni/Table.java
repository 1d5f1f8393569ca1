import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.function.IntSupplier;

/** Goes through the JNI table with table.c, which prints a line for each of its checks that fails. */
public class Table implements IntSupplier {
    static {
        System.loadLibrary("table");
    }

    static Thread visitor;
    String label;

    public static void main(String[] arguments) throws Exception {
        for (int way = 0; way < 3; way++) {
            print(relay(way, true, (byte) -2, '\uffee', (short) -4, -5, Long.MIN_VALUE, 7.5f, -8.25, new String("nine"),
                    10, 11f, 12d, 13f, 14d, 15f, 16d, 17f, 18d, 19L));
        }
        Table table = new Table("first");
        print(Arrays.asList(family(table, true), family(table, (byte) -100), (int) family(table, '\uff00'),
                family(table, (short) -30000), family(table, -7), family(table, -1L << 40), family(table, 1.5f),
                family(table, -2.5e300)));
        print(Arrays.asList(table.ownZ, table.ownB, (int) table.ownC, sharedS, sharedI, sharedJ, sharedF, sharedD));
        String text = "a\0\u00e9\ud83d\ude00";
        print(strings(text).equals(text));
        references();
        try (InputStream file = Table.class.getResourceAsStream("Crash.class")) {
            Table child = new Table("child") {
                @Override
                public String toString() {
                    return "override";
                }
            };
            Arrays.stream(objects(child, file.readAllBytes())).forEach(Table::print);
        }
        try {
            failures(table);
        } catch (IOException thrown) {
            print(thrown + " at " + thrown.getStackTrace()[0]);
        }
        lock(table, true);
        print(Thread.holdsLock(table));
        lock(table, false);
        print(Thread.holdsLock(table));
        addWhileCollecting();
        print(slice(ByteBuffer.allocateDirect(8).put(2, (byte) 9), ByteBuffer.allocate(8)).get(0));
        visit(false);
        visit(true);
        print(visitor.getState());
        print(table.getAsInt());
        unregister();
        try {
            table.getAsInt();
        } catch (UnsatisfiedLinkError thrown) {
            print(thrown);
        }
    }

    static void addWhileCollecting() throws InterruptedException {
        Thread collector = new Thread(() -> {
            for (int round = 0; round < 20; round++) {
                System.gc();
            }
        });
        collector.start();
        int[] ones = new int[10_000];
        Arrays.fill(ones, 1);
        boolean isRight = true;
        do {
            int[] sums = ones.clone();
            add_into(ones, sums);
            isRight &= sums[0] == 2 && sums[sums.length - 1] == 2;
        } while (collector.isAlive());
        collector.join();
        print(isRight);
    }

    public Table(String label) {
        this.label = label;
    }

    @Override
    public String toString() {
        return "table " + label;
    }

    @Override
    public int getAsInt() {
        return registered();
    }

    void fail() {
        throw new IllegalStateException("from Java");
    }

    static void print(Object value) {
        System.out.println(value);
    }

    static void visited() {
        visitor = Thread.currentThread();
        print(visitor + " " + visitor.isDaemon());
    }

    static String join(boolean z, byte b, char c, short s, int i, long j, float f, double d, String text,
            int i2, float f2, double d2, float f3, double d3, float f4, double d4, float f5, double d5, long j2) {
        return Arrays.asList(z, b, (int) c, s, i, j, f, d, text, i2, f2, d2, f3, d3, f4, d4, f5, d5, j2).toString();
    }

    boolean ownZ;
    static boolean sharedZ;
    boolean same(boolean value) { return value; }
    static boolean echo(boolean value) { return value; }
    static native boolean family(Table self, boolean value);

    byte ownB;
    static byte sharedB;
    byte same(byte value) { return value; }
    static byte echo(byte value) { return value; }
    static native byte family(Table self, byte value);

    char ownC;
    static char sharedC;
    char same(char value) { return value; }
    static char echo(char value) { return value; }
    static native char family(Table self, char value);

    short ownS;
    static short sharedS;
    short same(short value) { return value; }
    static short echo(short value) { return value; }
    static native short family(Table self, short value);

    int ownI;
    static int sharedI;
    int same(int value) { return value; }
    static int echo(int value) { return value; }
    static native int family(Table self, int value);

    long ownJ;
    static long sharedJ;
    long same(long value) { return value; }
    static long echo(long value) { return value; }
    static native long family(Table self, long value);

    float ownF;
    static float sharedF;
    float same(float value) { return value; }
    static float echo(float value) { return value; }
    static native float family(Table self, float value);

    double ownD;
    static double sharedD;
    double same(double value) { return value; }
    static double echo(double value) { return value; }
    static native double family(Table self, double value);

    static native String relay(int way, boolean z, byte b, char c, short s, int i, long j, float f, double d, String text,
            int i2, float f2, double d2, float f3, double d3, float f4, double d4, float f5, double d5, long j2);
    static native String strings(String text);
    static native void references();
    static native Object[] objects(Table child, byte[] classFile);
    static native void failures(Table self) throws IOException;
    static native void lock(Object object, boolean enters);
    static native void add_into(int[] from, int[] into);
    static native ByteBuffer slice(ByteBuffer direct, ByteBuffer onHeap);
    static native void visit(boolean isDaemon);
    static native void unregister();
    native int registered();
}
