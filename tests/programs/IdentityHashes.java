// modes: default eager interpreted

import java.util.Arrays;
import java.util.stream.IntStream;

/** Identity hashes of many objects differ, fill the positive ints and spread over a table, whichever thread asks. */
public class IdentityHashes {
    public static void main(String[] arguments) {
        Object[] objects = IntStream.range(0, 100_000).mapToObj(index -> new Object()).toArray();
        int[] hashes = Arrays.stream(objects).parallel().mapToInt(Object::hashCode).toArray();
        System.gc();
        System.out.println("kept " + Arrays.equals(hashes, Arrays.stream(objects).mapToInt(System::identityHashCode).toArray()));
        System.out.println("different " + Arrays.stream(hashes).distinct().count());
        System.out.println("bits " + Integer.toHexString(Arrays.stream(hashes).reduce(0, (all, hash) -> all | hash)));
        long buckets = IntStream.range(0, 256).map(index -> hashes[index * 256] & 255).distinct().count();
        System.out.println("spread " + (buckets > 128));
    }
}
