package greeting;

/** Version 2 of a library class. */
public final class Greeter {
    private Greeter() {}

    public static String greet() {
        return "Good day from Greeter 2";
    }
}
