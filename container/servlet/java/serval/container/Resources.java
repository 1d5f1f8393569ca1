package serval.container;

import java.io.File;
import java.io.IOException;
import java.util.Set;
import java.util.TreeSet;
import serval.text.Paths;

/**
 * An app's static files: its own folder, and behind that those of its jars. Symbolic links inside them are not
 * followed.
 */
final class Resources {
    /** Canonical. */
    private final String[] roots;

    Resources(String[] roots) {
        this.roots = roots;
    }

    /** The file or folder, or null. */
    File find(String path) {
        String normal = Paths.normalize(path);
        for (int i = 0; normal != null && i < roots.length; i++) {
            File file = find(roots[i], normal);
            if (file != null) return file;
        }
        return null;
    }

    private static File find(String root, String path) {
        File file = new File(root + path);
        try {
            boolean exists = path.endsWith("/") ? file.isDirectory() : file.exists();
            return exists && file.getCanonicalPath().equals(file.getPath()) ? file : null;
        } catch (IOException unreadable) {
            return null;
        }
    }

    /** The paths in a folder, those of folders ending in a slash; null if there are none. */
    Set<String> list(String path) {
        String folder = Paths.normalize(path + "/");
        Set<String> paths = new TreeSet<>();
        for (int i = 0; folder != null && i < roots.length; i++) {
            File found = find(roots[i], folder);
            File[] files = found == null ? null : found.listFiles();
            for (int j = 0; files != null && j < files.length; j++) {
                paths.add(folder + files[j].getName() + (files[j].isDirectory() ? "/" : ""));
            }
        }
        return paths.isEmpty() ? null : paths;
    }

    /**
     * Where the file is or, if it does not exist, where it would be. As on Tomcat, what only a jar has is nowhere: its
     * copy is shared with other apps.
     */
    String realPath(String path) {
        String normal = Paths.normalize(path);
        if (normal == null || roots.length == 0) return null;
        File own = new File(roots[0], normal);
        if (!own.exists() && find(normal) != null) return null;
        return own.getPath() + (normal.endsWith("/") ? "/" : "");
    }
}
