package serval.boot;

import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.CodeSigner;
import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Reads a signed jar through the JDK, which throws {@link SecurityException} for an entry that has been altered. */
final class SignedJar {
    private final JarFile jar;

    SignedJar(String file) throws IOException {
        jar = new JarFile(new File(file), true, JarFile.OPEN_READ, Runtime.version());
    }

    /** Copies the entry, if there is one, and returns its signers. An entry that was added later has none. */
    CodeSigner[] verify(String name, OutputStream copy) throws IOException {
        try {
            JarEntry entry = jar.getJarEntry(name);
            if (entry == null) return null;
            try (InputStream in = jar.getInputStream(entry)) {
                in.transferTo(copy);
            }
            return entry.getCodeSigners();
        } catch (IllegalStateException closed) {
            throw new IOException("the class loader has been closed", closed);
        }
    }

    /** Verifies the descriptor and the static files, which the server reads without a loader. */
    void verifyWebContent() throws IOException {
        for (JarEntry entry : Collections.list(jar.entries())) {
            String name = entry.getName();
            if (name.startsWith("META-INF/resources/") || name.equals("META-INF/web-fragment.xml")) {
                verify(name, OutputStream.nullOutputStream());
            }
        }
    }

    void close() throws IOException {
        jar.close();
    }
}
