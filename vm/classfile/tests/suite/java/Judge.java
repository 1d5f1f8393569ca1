import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Defines and links each class of the file "classes" in a loader of its own, and prints what came of it. */
public final class Judge extends ClassLoader {
    private static final Map<String, byte[]> OTHERS = new HashMap<>();

    public static void main(String[] arguments) throws IOException {
        List<byte[]> others = records("others");
        for (int i = 0; i < others.size(); i += 2) {
            OTHERS.put(new String(others.get(i), StandardCharsets.UTF_8).replace('/', '.'), others.get(i + 1));
        }
        for (byte[] bytes : records("classes")) {
            try {
                // Asking for members links a class without initializing it.
                new Judge().defineClass(null, bytes, 0, bytes.length).getFields();
                System.out.println("accepted");
            } catch (LinkageError | RuntimeException error) {
                String message = String.valueOf(error.getMessage()).replaceAll("[^ -~]+", " ");
                System.out.println(error.getClass().getSimpleName() + ": " + message);
            }
        }
    }

    private static List<byte[]> records(String file) throws IOException {
        List<byte[]> records = new ArrayList<>();
        for (ByteBuffer input = ByteBuffer.wrap(Files.readAllBytes(Path.of(file))); input.hasRemaining(); ) {
            byte[] record = new byte[input.getInt()];
            input.get(record);
            records.add(record);
        }
        return records;
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = OTHERS.get(name);
        if (bytes == null) {
            throw new ClassNotFoundException(name);
        }
        return defineClass(name, bytes, 0, bytes.length);
    }
}
