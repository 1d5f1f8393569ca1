package jakarta.servlet;

/**
 * Marks a servlet that serves one request at a time. Servlet 6 removed it; translated {@code javax} apps may implement
 * it.
 */
public interface SingleThreadModel {}
