package serval.javax;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import serval.bridge.Native;
import serval.text.Paths;

/**
 * The pages and configuration files of a {@code javax} app, with the Jakarta names. They are translated on demand,
 * because an app that is a folder may edit them at any time.
 */
public final class TranslatedFiles {
    private static final Set<String> PAGES = Set.of("jsp", "jspx", "jspf", "inc", "tag", "tagx", "tagf", "tld");
    /** Outside {@code WEB-INF} these are content. */
    private static final Set<String> SETTINGS = Set.of("xml", "properties", "groovy");

    private static final long LARGEST_BYTES = 32 << 20;
    private static final Pattern THREAD_SAFETY =
            Pattern.compile("((?:<%@|<jsp:directive\\.page)[^>]*?\\s)isThreadSafe\\s*=\\s*[\"']((?i)true|false)[\"']");

    private record View(long modified, long length, File file) {}

    private final File folder;
    private final Map<File, View> views = new HashMap<>();

    public TranslatedFiles(File scratchFolder) {
        folder = new File(scratchFolder, "translated");
    }

    public static String translate(String text) {
        byte[] bytes = text.getBytes(UTF_8);
        byte[] translated = Native.toJakarta(bytes, bytes.length);
        return translated == null ? text : new String(translated, UTF_8);
    }

    /** The file itself if nothing in it changes, or else a copy with the same name and time. */
    public File of(String name, File file) {
        String extension = Paths.extension(name);
        if (extension == null
                || !(PAGES.contains(extension) || SETTINGS.contains(extension) && name.contains("WEB-INF/")))
            return file;
        long modified = file.lastModified();
        long length = file.length();
        if (!file.isFile() || length > LARGEST_BYTES) return file;
        synchronized (views) {
            View view = views.get(file);
            if (view == null || view.modified != modified || view.length != length) {
                views.put(file, view = new View(modified, length, copy(file, modified)));
            }
            return view.file;
        }
    }

    private File copy(File file, long modified) {
        try {
            byte[] text = Files.readAllBytes(file.toPath());
            byte[] translated =
                    replaceThreadSafety(Objects.requireNonNullElse(Native.toJakarta(text, text.length), text));
            if (Arrays.equals(translated, text)) return file;
            File copy = new File(folder, file.toPath().normalize().toString());
            Path draft = Files.createDirectories(copy.toPath().getParent()).resolve(".draft");
            Files.write(draft, translated).toFile().setLastModified(modified);
            Files.move(draft, copy.toPath(), StandardCopyOption.ATOMIC_MOVE);
            return copy;
        } catch (IOException failure) {
            throw new UncheckedIOException("cannot translate " + file, failure);
        }
    }

    /** Latin-1 leaves every other byte as it is, whatever the page's encoding. */
    private static byte[] replaceThreadSafety(byte[] page) {
        Matcher directive = THREAD_SAFETY.matcher(new String(page, ISO_8859_1));
        String unsafe = "$1extends=\"serval.shared.SingleThreadPage\"";
        return directive
                .replaceAll(found -> found.group(2).equalsIgnoreCase("true") ? "$1" : unsafe)
                .getBytes(ISO_8859_1);
    }
}
