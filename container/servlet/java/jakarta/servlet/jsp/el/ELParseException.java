package jakarta.servlet.jsp.el;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public class ELParseException extends ELException {
    private static final long serialVersionUID = 1;

    public ELParseException() {}

    public ELParseException(String message) {
        super(message);
    }
}
