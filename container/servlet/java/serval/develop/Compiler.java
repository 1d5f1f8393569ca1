package serval.develop;

import java.io.File;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.StandardJavaFileManager;
import javax.tools.StandardLocation;
import javax.tools.ToolProvider;

/** The JDK's compiler. It stays loaded and compiled from one use to the next, and its jars stay open. */
public final class Compiler {
    /** Frameworks read parameter names, and error pages show line numbers. */
    private static final List<String> OPTIONS = List.of("-g", "-parameters", "-nowarn", "-implicit:none");

    private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
    /** The time and size of each jar that {@link #files} has open. */
    private static final Map<File, List<Long>> JARS = new HashMap<>();

    private static StandardJavaFileManager files;

    private Compiler() {}

    /**
     * Each argument is a list of paths, each ended by a NUL. Returns null, or the compiler's messages if it fails.
     *
     * @param outputs the folder for classes, and the one for the sources that processors make
     */
    public static synchronized String compile(String sources, String classPath, String outputs) throws IOException {
        if (JAVAC == null) return "error: this Java installation has no compiler; install a JDK";
        List<JavaFileObject> units = new ArrayList<>();
        for (File source : paths(sources)) {
            try {
                units.add(unit(source.toPath()));
            } catch (CharacterCodingException otherEncoding) {
                return source + ": error: the file is not in UTF-8; save it so, or compile it with your build";
            }
        }
        open(paths(classPath));
        files.setLocation(StandardLocation.CLASS_OUTPUT, paths(outputs).subList(0, 1));
        files.setLocation(StandardLocation.SOURCE_OUTPUT, paths(outputs).subList(1, 2));
        StringWriter messages = new StringWriter();
        return JAVAC.getTask(messages, files, null, OPTIONS, null, units).call() ? null : messages.toString();
    }

    private static void open(List<File> classPath) throws IOException {
        boolean isOutdated = files == null;
        for (File entry : classPath) {
            List<Long> stamp = List.of(entry.lastModified(), entry.length());
            List<Long> known = entry.isFile() ? JARS.put(entry, stamp) : null;
            isOutdated |= known != null && !known.equals(stamp);
        }
        if (isOutdated) {
            if (files != null) files.close();
            files = JAVAC.getStandardFileManager(null, null, StandardCharsets.UTF_8);
            files.setLocation(StandardLocation.SOURCE_PATH, List.of());
        }
        files.setLocation(StandardLocation.CLASS_PATH, classPath);
    }

    /** The compiler itself would reject a byte order mark. */
    private static JavaFileObject unit(Path source) throws IOException {
        String text = Files.readString(source);
        return new SimpleJavaFileObject(source.toUri(), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                return text.startsWith("\uFEFF") ? text.substring(1) : text;
            }
        };
    }

    private static List<File> paths(String list) {
        List<File> paths = new ArrayList<>();
        for (String path : list.split("\0")) paths.add(new File(path));
        return paths;
    }
}
