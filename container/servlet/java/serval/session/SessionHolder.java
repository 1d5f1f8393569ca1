package serval.session;

import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpSessionListener;
import java.util.Collection;

/** A listener that must hear of the end of certain sessions even when another instance has ended them. */
public interface SessionHolder extends HttpSessionListener {
    Collection<HttpSession> heldSessions();
}
