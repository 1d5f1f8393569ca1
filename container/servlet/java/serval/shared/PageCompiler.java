package serval.shared;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.jasper.JasperException;
import org.apache.jasper.compiler.JDTCompiler;

/**
 * Jasper's compiler, made to say when it cannot write. Jasper takes a file that it cannot create for a page that does
 * not exist, and overlooks one that it cannot fill.
 */
public final class PageCompiler extends JDTCompiler {
    private static final int PROBE_BYTES = 4096;

    @Override
    public void compile(boolean compileClass, boolean jspcMode) throws Exception {
        try {
            super.compile(compileClass, jspcMode);
        } catch (FileNotFoundException failure) {
            if (ctxt.getResource(ctxt.getJspFile()) == null) throw failure;
            checkRoom();
            throw cannotCompile(failure.getMessage(), failure);
        } catch (JasperException failure) {
            checkRoom();
            throw failure;
        }
        checkRoom();
    }

    /** If there is no room now, what has just been written may be cut short. */
    private void checkRoom() throws JasperException {
        Path probe = Path.of(ctxt.getServletJavaFileName() + ".probe");
        try {
            try {
                Files.write(probe, new byte[PROBE_BYTES]);
            } finally {
                Files.deleteIfExists(probe);
            }
        } catch (IOException failure) {
            removeGeneratedFiles();
            throw cannotCompile("cannot write to " + probe.getParent() + ": " + failure.getMessage(), failure);
        }
    }

    private JasperException cannotCompile(String reason, IOException cause) {
        return new JasperException("cannot compile " + ctxt.getJspFile() + ": " + reason, cause);
    }
}
