import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.Deflater;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import sample.Payload;

/** The apps that the cases deploy. Each is made once in a run, and all servers get the same file. */
record Wars(Path folder) {
    static final Page HELLO = new Page("/hello/", "Hello from Serval");
    static final Page SIGN_IN = new Page("/notes/login", "Please sign in");
    static final int CLASSES_PER_JAR = 500;
    private static final String ROWS = IntStream.range(0, 20)
        .mapToObj(id -> "{\"id\":" + id + ",\"title\":\"row " + id + "\"}").collect(Collectors.joining(",", "[", "]"));
    private static final String FILLER = "Filler1000000";

    private interface Content {
        void addTo(ZipOutputStream war) throws IOException;
    }

    /** The page of {@link #sample} when it is deployed as {@code app}. */
    static Page rows(String app) {
        return new Page("/" + app + "/rows", ROWS);
    }

    Path hello() throws IOException {
        return make("hello", war -> add(war, "WEB-INF/lib/", folder.resolve("examples/webapps/hello.jar")));
    }

    Path spring() throws IOException, InterruptedException {
        Path war = folder.resolve("wars/notes.war");
        if (!Files.exists(war)) {
            Compare.output(List.of("mvn", "-B", "-q", "-f", "examples/spring-boot", "package"));
            Files.copy(Path.of("examples/spring-boot/target/notes.war"), war);
        }
        return war;
    }

    /** The servlets of {@code app/}, and Gson. */
    Path sample() throws IOException {
        return make("sample", this::addSample);
    }

    /** The sample, with a static file named for each of the lengths. */
    Path withFiles(int... lengths) throws IOException {
        return make("files", war -> {
            addSample(war);
            for (int length : lengths) {
                war.putNextEntry(new ZipEntry(length + ".bin"));
                Payload.write(war, length);
            }
        });
    }

    /** The sample, with jars of classes that all differ. */
    Path withJars(int jars) throws IOException {
        return make("jars-" + jars, war -> {
            addSample(war);
            String filler = Files.readString(folder.resolve("app/sample/" + FILLER + ".class"), StandardCharsets.ISO_8859_1);
            for (int index = 0; index < jars; index++) {
                war.putNextEntry(new ZipEntry("WEB-INF/lib/filler-" + index + ".jar"));
                ZipOutputStream jar = new ZipOutputStream(war);
                for (int number = index * CLASSES_PER_JAR; number < (index + 1) * CLASSES_PER_JAR; number++) {
                    String name = "Filler" + (1_000_000 + number);
                    jar.putNextEntry(new ZipEntry("sample/" + name + ".class"));
                    jar.write(filler.replace(FILLER, name).getBytes(StandardCharsets.ISO_8859_1));
                }
                jar.finish();
            }
        });
    }

    private void addSample(ZipOutputStream war) throws IOException {
        try (Stream<Path> classes = Files.list(folder.resolve("app/sample")); Stream<Path> jars = Files.list(folder.resolve("lib"))) {
            for (Path file : classes.filter(file -> !file.endsWith(FILLER + ".class")).toList()) {
                add(war, "WEB-INF/classes/sample/", file);
            }
            add(war, "WEB-INF/lib/", jars.filter(jar -> jar.getFileName().toString().startsWith("gson-")).findAny().orElseThrow());
        }
    }

    private Path make(String name, Content content) throws IOException {
        Path file = folder.resolve("wars/" + name + ".war");
        if (!Files.exists(file)) {
            try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file)); ZipOutputStream war = new ZipOutputStream(out)) {
                // Nearly all of it is jars and random bytes.
                war.setLevel(Deflater.NO_COMPRESSION);
                content.addTo(war);
            }
        }
        return file;
    }

    private static void add(ZipOutputStream war, String parent, Path file) throws IOException {
        war.putNextEntry(new ZipEntry(parent + file.getFileName()));
        Files.copy(file, war);
    }
}
