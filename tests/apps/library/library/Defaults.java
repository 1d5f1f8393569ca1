package library;

/** A library whose initializer keeps what an app's object tells it. */
public final class Defaults {
    public static final String TEXT = System.getProperties().remove("library.defaults").toString();

    private Defaults() {}
}
