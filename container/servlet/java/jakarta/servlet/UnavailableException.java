package jakarta.servlet;

/** Replaces the API's class, to keep the constructors that Servlet 6 removed: no interface can give those back. */
public class UnavailableException extends ServletException {
    private static final long serialVersionUID = 1;
    private static final int UNKNOWN = -1;

    private final boolean permanent;
    private final int seconds;
    private transient Servlet servlet;

    /** For a servlet or filter that is out of service for good. */
    public UnavailableException(String message) {
        super(message);
        permanent = true;
        seconds = UNKNOWN;
    }

    /** For one that is out of service for a time, which is unknown unless it is positive. */
    public UnavailableException(String message, int seconds) {
        super(message);
        permanent = false;
        this.seconds = seconds > 0 ? seconds : UNKNOWN;
    }

    public UnavailableException(Servlet servlet, String message) {
        this(message);
        this.servlet = servlet;
    }

    public UnavailableException(int seconds, Servlet servlet, String message) {
        this(message, seconds);
        this.servlet = servlet;
    }

    public boolean isPermanent() {
        return permanent;
    }

    public int getUnavailableSeconds() {
        return seconds;
    }

    public Servlet getServlet() {
        return servlet;
    }
}
