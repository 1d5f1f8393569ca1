package serval.session;

/** Another generation of the app is using the session, and has to serve the request. */
public final class HeldElsewhere extends IllegalStateException {
    private static final long serialVersionUID = 1;

    public final long generation;

    HeldElsewhere(long generation) {
        super("the session is in use by another version of the app");
        this.generation = generation;
    }
}
