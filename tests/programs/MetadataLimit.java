// options: -XX:MaxMetaspaceSize=16m
// modes: interpreted
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** What a class takes only once it runs counts against the limit, though its loader defines no other. */
public class MetadataLimit extends ClassLoader {
    /** The interpreter's form takes eight bytes for each. */
    static final int INSTRUCTIONS = 20_000;

    /** A class whose initializer is that many instructions that do nothing. */
    static byte[] classFile() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        writeShorts(out, 0xcafe, 0xbabe, 0, 61, 8);
        for (String text : List.of("Long", "java/lang/Object", "<clinit>", "()V", "Code")) {
            out.write(1);
            out.writeUTF(text);
        }
        out.write(new byte[] {7, 0, 1, 7, 0, 2});
        writeShorts(out, 0x21, 6, 7, 0, 0, 1);
        writeShorts(out, 0x08, 3, 4, 1);
        writeShorts(out, 5, 0, INSTRUCTIONS + 13, 0, 0, 0, INSTRUCTIONS + 1);
        out.write(new byte[INSTRUCTIONS]);
        out.write(0xb1);
        writeShorts(out, 0, 0, 0);
        return bytes.toByteArray();
    }

    static void writeShorts(DataOutputStream out, int... values) throws IOException {
        for (int value : values) out.writeShort(value);
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = classFile();
        List<Class<?>> kept = new ArrayList<>();
        try {
            while (true) {
                MetadataLimit loader = new MetadataLimit();
                loader.defineClass("Long", file, 0, file.length);
                kept.add(Class.forName("Long", true, loader));
            }
        } catch (OutOfMemoryError full) {
            System.out.println(full.getMessage());
        }
        System.out.println(kept.size() > 20 && kept.size() < (16 << 20) / (8 * INSTRUCTIONS));
    }
}
