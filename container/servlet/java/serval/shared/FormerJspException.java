package serval.shared;

/** What {@code JspException} had until JSP 3.1. */
public interface FormerJspException {
    default Throwable getRootCause() {
        return ((Throwable) this).getCause();
    }
}
