package serval.loader;

import java.io.IOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import serval.boot.PathLoader;

/** Finds the files of a class in the order that an app's loader would, without loading the class. */
final class ClassCopies {
    private record Copy(ClassLoader loader, URL url) {}

    private ClassCopies() {}

    /** A line for each: how many steps above {@code app} its loader is, whether the app may load it, and its URL. */
    static String of(ClassLoader app, String name) throws IOException {
        StringBuilder lines = new StringBuilder();
        for (Copy copy : find(app, name)) {
            int steps = 0;
            for (ClassLoader above = app; above != copy.loader() && above != null; above = above.getParent()) steps++;
            boolean privileged = copy.loader() == null || copy.loader() == ClassLoader.getPlatformClassLoader();
            boolean usable = name.startsWith("java.") ? privileged : !AppLoader.hides(name);
            lines.append(steps).append(' ').append(usable).append(' ').append(copy.url()).append('\n');
        }
        return lines.toString();
    }

    private static List<Copy> find(ClassLoader loader, String name) throws IOException {
        String file = name.replace('.', '/').concat(".class");
        List<Copy> copies = new ArrayList<>();
        if (loader instanceof PathLoader path) {
            for (URL url : Collections.list(path.findResources(file))) copies.add(new Copy(loader, url));
            copies.addAll(path.asksParentFirst(name) ? 0 : copies.size(), find(loader.getParent(), name));
        } else {
            for (URL url : Collections.list(loader.getResources(file))) copies.add(new Copy(ownerOf(url, file), url));
        }
        return copies;
    }

    /** Which of the JDK's three loaders has the file. */
    private static ClassLoader ownerOf(URL url, String file) throws IOException {
        if (url.getProtocol().equals("jrt")) return ModuleLayer.boot().findLoader(url.getPath().split("/")[1]);
        for (URL appended : Collections.list(ClassLoader.getPlatformClassLoader().getResources(file))) {
            if (appended.toString().equals(url.toString())) return null;
        }
        return ClassLoader.getSystemClassLoader();
    }
}
