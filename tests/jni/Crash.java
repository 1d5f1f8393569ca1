/** Calls native code that writes to an address that is not mapped. */
public class Crash {
    public static void main(String[] arguments) throws Exception {
        Class.forName("Table");
        crash();
    }

    static native void crash();
}
