package boot;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.Cleaner;
import java.lang.reflect.Field;
import java.net.URLClassLoader;
import java.nio.charset.Charset;
import java.nio.charset.spi.CharsetProvider;
import java.nio.file.spi.FileSystemProvider;
import java.security.Provider;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.TimeZone;
import java.util.TreeMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;

/** Tells what the VM's boot has set up, one fact on a line. */
@WebServlet({"/facts", "/seeds"})
public class Facts extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        response.setCharacterEncoding("UTF-8");
        PrintWriter out = response.getWriter();
        try {
            if (request.getServletPath().equals("/seeds")) {
                out.println(field("java.util.ImmutableCollections", "SALT32L"));
                out.println(new Random().nextLong());
                out.println(ThreadLocalRandom.current().nextLong());
                return;
            }
            surroundings(out);
            modules(out);
            threads(out);
            identities(out);
        } catch (Throwable failure) {
            throw new IOException(failure);
        }
    }

    private static void surroundings(PrintWriter out) throws Exception {
        new TreeMap<>(System.getProperties()).forEach((key, value) -> out.println("property " + key + "=" + value));
        out.println("zone " + TimeZone.getDefault().getID());
        out.println("locale " + Locale.getDefault());
        out.println("charset " + Charset.defaultCharset());
        out.println("variable " + System.getenv("BOOT_SECRET"));
        out.println("folder " + new File("").getAbsolutePath());
        out.println("processors " + field("java.util.concurrent.ConcurrentHashMap", "NCPU"));
        out.println("cached integers " + (Integer.valueOf(500) == Integer.valueOf(500)));
        out.println("assertions " + !(boolean) field("java.lang.Character", "$assertionsDisabled"));
        out.println("resource " + ClassLoader.getSystemResource("conf/server.toml"));
        try (FileInputStream in = new FileInputStream(System.getProperty("java.home") + "/release")) {
            out.println("first byte " + in.read());
        }
        for (Class<?> type : List.of(Object.class, java.sql.Driver.class, java.util.logging.Level.class)) {
            out.println("class " + type.getPackage() + " " + type.getResource(type.getSimpleName() + ".class"));
        }
    }

    private static void modules(PrintWriter out) {
        Module own = Facts.class.getModule();
        List<Module> all = ModuleLayer.boot().modules().stream().sorted(Comparator.comparing(Module::getName)).toList();
        for (Module module : all) {
            ClassLoader loader = module.getClassLoader();
            out.println("module " + module.getName() + " of " + (loader == null ? "boot" : loader.getName())
                    + " reads " + all.stream().filter(module::canRead).count() + " " + module.canRead(own)
                    + " exports " + module.getPackages().stream().filter(name -> module.isExported(name, own)).count());
            module.getPackages().stream().filter(name -> module.isOpen(name, own)).sorted()
                    .forEach(name -> out.println("open " + name));
        }
        for (Class<?> service : List.of(
                ToolProvider.class, Provider.class, CharsetProvider.class, FileSystemProvider.class)) {
            ServiceLoader.load(service).stream().map(provider -> provider.type().getName()).sorted()
                    .forEach(name -> out.println("provider " + name));
        }
    }

    private static void threads(PrintWriter out) throws InterruptedException {
        Set<String> services = Set.of("Reference Handler", "Finalizer", "Signal Dispatcher", "Common-Cleaner", "main");
        Thread.getAllStackTraces().keySet().stream().filter(thread -> services.contains(thread.getName()))
                .sorted(Comparator.comparing(Thread::getId))
                .forEach(thread -> out.println("thread " + thread + " " + thread.getId() + " " + thread.isDaemon()));
        CountDownLatch cleaned = new CountDownLatch(1);
        Cleaner.create().register(new Object(), cleaned::countDown);
        do {
            System.gc();
        } while (!cleaned.await(10, TimeUnit.MILLISECONDS));
    }

    /** Objects of the boot are the ones that later code finds. */
    private static void identities(PrintWriter out) throws Throwable {
        MethodType type = MethodType.methodType(String.class, String.class);
        String joined = (String) MethodHandles.lookup().findVirtual(String.class, "concat", type).invokeExact("a", "b");
        Stream<Boolean> checks = Stream.of(
                joined.equals("ab"),
                type == MethodType.fromMethodDescriptorString(type.descriptorString(), null),
                Object.class.getModule().getName() == new String("java.base").intern(),
                ModuleLayer.boot().parents().size() == 1,
                ModuleLayer.empty().parents() == List.<ModuleLayer>of(),
                ClassLoader.getSystemClassLoader().getParent() == ClassLoader.getPlatformClassLoader(),
                Charset.forName("utf8") == java.nio.charset.StandardCharsets.UTF_8,
                URLClassLoader.class.getModule() == int[].class.getModule());
        out.println("identities " + checks.allMatch(Boolean::booleanValue));
    }

    private static Object field(String owner, String name) throws ReflectiveOperationException {
        Field field = Class.forName(owner).getDeclaredField(name);
        field.setAccessible(true);
        return field.get(null);
    }
}
