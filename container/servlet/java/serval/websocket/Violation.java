package serval.websocket;

import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;

/** The peer has broken the protocol or a limit, which fails the connection. */
final class Violation extends Exception {
    private static final long serialVersionUID = 1;

    private final CloseCodes code;

    Violation(CloseCodes code, String message) {
        super(message, null, false, false);
        this.code = code;
    }

    CloseReason reason() {
        return new CloseReason(code, getMessage());
    }
}
