import java.util.Random;

/** Keeps 1 GB live while it allocates steadily and replaces a little of it. Its caller reads the collector's log. */
public final class Pauses {
    private record Entry(Entry next, long key, byte[] payload) {}

    private static volatile Object garbage;

    private Pauses() {}

    private static Entry chain(int length) {
        return length == 0 ? null : new Entry(chain(length - 1), length, new byte[88]);
    }

    public static void main(String[] arguments) {
        Entry[] table = new Entry[1 << 20];
        for (int index = 0; index < table.length; index++) {
            table[index] = chain(8);
        }
        System.gc();
        System.out.println("steady");
        Random random = new Random(1);
        for (long end = System.nanoTime() + 6_000_000_000L; System.nanoTime() < end; ) {
            for (int i = 0; i < 1000; i++) {
                garbage = chain(8);
            }
            table[random.nextInt(table.length)] = chain(8);
        }
        System.gc();
        java.lang.ref.Reference.reachabilityFence(table);
    }
}
