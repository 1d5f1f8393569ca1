package serval.websocket;

import jakarta.websocket.CloseReason;
import jakarta.websocket.CloseReason.CloseCodes;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import serval.bridge.Native;
import serval.session.User;

/** Closes the connections of a user who has been deleted, has another password or has lost a role. */
final class LoginWatch implements Runnable {
    private static final long PAUSE_MILLIS = 1000;

    private final long generation;
    private final Set<Connection> open;
    private final AtomicBoolean isScheduled = new AtomicBoolean();
    /** Whether a connection has been opened since the last look. It may have been admitted by an older users file. */
    private volatile boolean hasNewcomer;

    private volatile long usersVersion;

    LoginWatch(long generation, Set<Connection> open) {
        this.generation = generation;
        this.open = open;
    }

    void opened(Connection connection) {
        if (!(connection.session.handshake.getUserPrincipal() instanceof User)) return;
        hasNewcomer = true;
        schedule();
    }

    private void schedule() {
        if (!isScheduled.getAndSet(true)) Native.schedule(generation, this, PAUSE_MILLIS);
    }

    @Override
    public void run() {
        isScheduled.set(false);
        long version = Native.usersVersion();
        if (hasNewcomer || version != usersVersion) {
            hasNewcomer = false;
            usersVersion = version;
            for (Connection connection : open) {
                if (connection.session.handshake.getUserPrincipal() instanceof User user && !user.isUndiminished()) {
                    connection.closeSoon(new CloseReason(CloseCodes.VIOLATED_POLICY, "The login has ended"));
                }
            }
        }
        if (!open.isEmpty()) schedule();
    }
}
