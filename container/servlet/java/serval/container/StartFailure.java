package serval.container;

import jakarta.servlet.ServletException;
import java.util.ArrayList;
import java.util.List;
import serval.bridge.Log;

/** Says which part of an app kept it from starting. */
public final class StartFailure extends ServletException {
    private static final long serialVersionUID = 1;

    public StartFailure(String message) {
        super(message);
    }

    public StartFailure(String part, Throwable cause) {
        super(part + " failed", cause);
    }

    /** One line, the source lines if any, and then the stack traces, each with the root cause first. */
    static String report(Throwable failure, String sourceLines) {
        List<Throwable> chain = new ArrayList<>();
        for (Throwable next = failure; next != null && !chain.contains(next); next = next.getCause()) {
            chain.add(0, next);
        }
        Throwable root = chain.get(0);
        String summary = root instanceof StartFailure ? root.getMessage() : root.toString();
        StringBuilder traces = new StringBuilder(sourceLines + Log.stackTrace(root));
        String part = "";
        for (int i = 1; i < chain.size(); i++) {
            Throwable wrapper = chain.get(i);
            if (wrapper instanceof StartFailure) {
                part = " (" + wrapper.getMessage() + ")";
                continue;
            }
            traces.append("\nWrapped by: ").append(wrapper);
            appendOwnFrames(traces, wrapper.getStackTrace(), chain.get(i - 1).getStackTrace());
        }
        return (summary + part).replace('\n', ' ') + "\n" + traces;
    }

    /** Leaves out the callers that the cause's trace has shown. */
    private static void appendOwnFrames(StringBuilder traces, StackTraceElement[] frames, StackTraceElement[] shown) {
        int own = frames.length;
        for (int other = shown.length; own > 1 && other > 0 && frames[own - 1].equals(shown[--other]); ) own--;
        for (int i = 0; i < own; i++) traces.append("\n\tat ").append(frames[i]);
        if (own < frames.length) traces.append("\n\t... ").append(frames.length - own).append(" more");
    }
}
