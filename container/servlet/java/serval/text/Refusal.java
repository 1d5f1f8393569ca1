package serval.text;

/** The request is malformed or beyond a limit. If the app lets this through, the client gets {@link #status}. */
public final class Refusal extends IllegalStateException {
    private static final long serialVersionUID = 1;

    public final int status;

    public Refusal(int status, String message) {
        super(message);
        this.status = status;
    }
}
