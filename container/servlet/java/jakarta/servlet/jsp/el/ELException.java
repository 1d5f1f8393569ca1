package jakarta.servlet.jsp.el;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public class ELException extends Exception {
    private static final long serialVersionUID = 1;

    public ELException() {}

    public ELException(String message) {
        super(message);
    }

    public ELException(Throwable cause) {
        super(cause);
    }

    public ELException(String message, Throwable cause) {
        super(message, cause);
    }

    public Throwable getRootCause() {
        return getCause();
    }
}
