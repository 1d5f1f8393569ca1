package serval.container;

import serval.bridge.Node;

/** The server's limits that are enforced on the Java side. */
final class Limits {
    final int formBytes;
    final int parameters;
    final int parts;
    final int sessions;

    /** @param context the app's {@code context.xml}, which can lower the limit on sessions */
    Limits(Node limits, Node context) {
        formBytes = (int) Math.min(limits.number("form_size", 0), Integer.MAX_VALUE - 16);
        parameters = (int) limits.number("parameters", 0);
        parts = (int) limits.number("parts", 0);
        sessions = (int) Math.min(limits.number("sessions", 0), context.number("max_sessions", Integer.MAX_VALUE));
    }
}
