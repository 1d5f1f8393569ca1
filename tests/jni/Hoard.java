/** Native code that never deletes its local references, and reads them all after a collection. */
public class Hoard {
    public static void main(String[] arguments) throws Exception {
        Class.forName("Table");
        for (int round = 0; round < 2; round++) System.out.println(countIntact(2_300_000));
    }

    static native int countIntact(int count);
}
