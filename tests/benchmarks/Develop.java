import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Under {@code --dev}: the time from a save until the answer to a request that is sent right after it. */
final class Develop extends Server {
    private static final int ROUNDS = 9;
    /** A developer looks at the page before the first edit, and between two edits. */
    private static final int FIRST_PAUSE_MILLIS = 6000;
    private static final int PAUSE_MILLIS = 500;

    private final Serval serval;
    private final Figures figures = new Figures();
    private int version = 100;

    private Develop(Path folder) throws IOException {
        super("serval", folder);
        serval = new Serval(folder);
    }

    static void measure(Path folder) throws IOException, InterruptedException {
        Develop develop = new Develop(folder);
        try {
            develop.smallApp();
            develop.springBoot();
        } finally {
            develop.stop();
        }
        Figures.print("develop", Map.of("serval", develop.figures));
    }

    @Override
    List<String> configure() throws IOException {
        List<String> command = new ArrayList<>(serval.configure());
        command.set(command.indexOf("--port") + 1, "" + port);
        command.add("--dev");
        return command;
    }

    @Override
    void requestReload(String app) throws IOException {
        serval.requestReload(app);
    }

    private void smallApp() throws IOException, InterruptedException {
        empty();
        Compare.output(List.of(Compare.SERVAL, "new", "shop", "--base", base.toString()));
        Path source = base.resolve("webapps/shop/src/main/java/app/HomeServlet.java");
        replace(source, "Hello from shop", mark());
        start(new Page("/shop/", mark()));
        Thread.sleep(FIRST_PAUSE_MILLIS);
        figures.note("small app: first source saved, ms", save(source, "/shop/", ""));
        figures.note("small app: source saved, ms", Figures.median(ROUNDS, () -> save(source, "/shop/", "")));
        expectSwapsOnly();
        figures.note("small app: field added, ms", Figures.median(ROUNDS, () -> {
            Thread.sleep(PAUSE_MILLIS);
            long began = System.nanoTime();
            replace(source, "    @Override", "    int field" + version++ + ";\n    @Override");
            new Page("/shop/", "mark-").fetch(port);
            return Figures.millisSince(began);
        }));
    }

    private void springBoot() throws IOException, InterruptedException {
        empty();
        Path project = base.resolve("webapps/notes");
        Files.createDirectories(project);
        Compare.output(List.of("cp", "-r", "examples/spring-boot/pom.xml", "examples/spring-boot/src", project.toString()));
        Path source = project.resolve("src/main/java/notes/NotesController.java");
        replace(source, "user.getName());\n        model", "\"" + mark() + "\");\n        model");
        Compare.output(List.of("mvn", "-B", "-q", "-f", project.toString(), "compile"));
        start(new Page("/notes/login", "password"));
        // With a session, no request has to check the password.
        String cookie = SpringCase.signIn(this);
        new Page("/notes/", mark(), cookie).fetch(port);
        Thread.sleep(FIRST_PAUSE_MILLIS);
        int inSource = version;
        Path classFile = project.resolve("target/classes/notes/NotesController.class");
        figures.note("Spring Boot: class file saved, ms", Figures.median(ROUNDS, () -> save(classFile, "/notes/", cookie)));
        version = inSource;
        figures.note("Spring Boot: first source saved, ms", save(source, "/notes/", cookie));
        figures.note("Spring Boot: source saved, ms", Figures.median(ROUNDS, () -> save(source, "/notes/", cookie)));
        expectSwapsOnly();
    }

    /** All are equally long, so one can replace another in a class file. */
    private String mark() {
        return "mark-" + version;
    }

    /** Moves the file's mark on, and asks for the page once. */
    private double save(Path file, String path, String cookie) throws IOException, InterruptedException {
        Thread.sleep(PAUSE_MILLIS);
        String old = mark();
        version++;
        long began = System.nanoTime();
        replace(file, old, mark());
        new Page(path, mark(), cookie).fetch(port);
        return Figures.millisSince(began);
    }

    private void expectSwapsOnly() throws IOException {
        if (Files.readString(log).contains("new generation")) {
            throw new IOException("a change of a method body started a new generation; see " + log);
        }
    }

    private static void replace(Path file, String old, String text) throws IOException {
        Files.writeString(file, Files.readString(file, StandardCharsets.ISO_8859_1).replace(old, text), StandardCharsets.ISO_8859_1);
    }
}
