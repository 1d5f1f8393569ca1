package serval.develop;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;

/** Quotes the place in a project's sources at which an exception arose. */
public final class SourceLines {
    private static final int LINES_AROUND = 3;
    private static final int DEEPEST_CAUSE = 32;

    private SourceLines() {}

    /** The innermost line of the deepest cause that passed through the sources, and a blank line; or else nothing. */
    public static String of(Throwable failure, String[] roots) {
        String quote = "";
        for (int depth = 0; failure != null && depth < DEEPEST_CAUSE; depth++, failure = failure.getCause()) {
            for (StackTraceElement frame : failure.getStackTrace()) {
                String lines = quote(frame, roots);
                if (lines == null) continue;
                quote = failure + "\n\n" + lines + "\n";
                break;
            }
        }
        return quote;
    }

    private static String quote(StackTraceElement frame, String[] roots) {
        String file = frame.getFileName();
        int line = frame.getLineNumber();
        if (file == null || file.contains("/") || line < 1) return null;
        String name = frame.getClassName();
        String folder = name.substring(0, name.lastIndexOf('.') + 1).replace('.', '/');
        for (String root : roots) {
            try {
                Path source = Path.of(root, folder, file);
                if (Files.isRegularFile(source)) return quote(source, line);
            } catch (IOException | InvalidPathException unreadable) {
                // The stack trace alone is shown.
            }
        }
        return null;
    }

    private static String quote(Path source, int line) throws IOException {
        List<String> lines = new String(Files.readAllBytes(source), StandardCharsets.UTF_8).lines().toList();
        StringBuilder text = new StringBuilder(source + ":" + line + "\n");
        for (int each = Math.max(1, line - LINES_AROUND); each <= Math.min(lines.size(), line + LINES_AROUND); each++) {
            text.append(String.format("%s%5d  %s\n", each == line ? ">" : " ", each, lines.get(each - 1)));
        }
        return text.toString();
    }
}
