import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntSupplier;

/** A library belongs to one loader, is unloaded with it, and can then be loaded by the next. */
public class Lifetime {
    public static void main(String[] arguments) throws Exception {
        for (int generation = 0; generation < 2; generation++) {
            use();
            while (Files.readString(Path.of("/proc/self/maps")).contains("libtable.so")) {
                System.gc();
                Thread.sleep(10);
            }
            System.out.println("unmapped");
        }
    }

    static void use() throws Exception {
        IntSupplier table = load();
        try {
            load();
        } catch (UnsatisfiedLinkError error) {
            System.out.println(error.getMessage().endsWith("already loaded in another classloader"));
        }
        System.out.println(table.getAsInt());
    }

    static IntSupplier load() throws Exception {
        URL[] path = {Lifetime.class.getProtectionDomain().getCodeSource().getLocation()};
        Class<?> table = Class.forName("Table", true, new URLClassLoader(path, null));
        return (IntSupplier) table.getConstructor(String.class).newInstance("");
    }
}
