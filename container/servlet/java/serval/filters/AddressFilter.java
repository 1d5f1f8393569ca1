package serval.filters;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/** Refuses clients by address. A denial beats an allowance, and with neither setting everyone is refused. */
@SuppressWarnings("serial")
abstract class AddressFilter extends ConfiguredFilter {
    private Addresses allowed;
    private Addresses denied;
    private int status;

    abstract Addresses parse(String text);

    /** Whether the settings can be held against a client that a proxy has named so. */
    abstract boolean canJudge(String client);

    @Override
    final void configure() throws ServletException {
        allowed = setting("allow");
        denied = setting("deny");
        status = number("denyStatus", HttpServletResponse.SC_FORBIDDEN);
        if (status < 400 || status > 599) throw invalid("denyStatus", "an error status");
    }

    private Addresses setting(String name) {
        String text = text(name, "");
        return text.isEmpty() ? null : parse(text);
    }

    @Override
    protected void doFilter(HttpServletRequest request, HttpServletResponse response, FilterChain chain)
            throws IOException, ServletException {
        if (admits(request.getRemoteAddr())) chain.doFilter(request, response);
        else response.sendError(status);
    }

    private boolean admits(String client) {
        // Neither a port nor another spelling gets an address past a denial.
        if (denied != null && (denied.contains(client) || denied.contains(Addresses.plain(client)))) return false;
        return allowed != null ? allowed.contains(client) : denied != null && canJudge(client);
    }
}
