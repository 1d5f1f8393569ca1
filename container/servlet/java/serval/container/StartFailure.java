package serval.container;

import jakarta.servlet.ServletException;

/** Says which part of an app kept it from starting. */
public final class StartFailure extends ServletException {
    private static final long serialVersionUID = 1;

    public StartFailure(String message) {
        super(message);
    }

    public StartFailure(String part, Throwable cause) {
        super(part + " failed: " + cause, cause);
    }
}
