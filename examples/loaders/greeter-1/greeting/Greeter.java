package greeting;

/** Version 1 of a library class. */
public final class Greeter {
    private Greeter() {}

    public static String greet() {
        return "Hello from Greeter 1";
    }
}
