package swap;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.function.Supplier;

/** Each path answers from one kind of code. Tests edit the strings, each of which appears once. */
@WebServlet("/*")
public class Shop extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final String STATICS = UUID.randomUUID().toString();
    private static final CountDownLatch ENTERED = new CountDownLatch(1);
    private static final CountDownLatch RELEASED = new CountDownLatch(1);
    private static final MethodHandle HANDLE;
    private static final Method REFLECTED;
    private static Supplier<String> lazy;
    private static Supplier<String> listener;
    private static Supplier<String> reference;
    private static Object kept;
    private static volatile String ticked = "";

    private String greeting;

    static String early() {
        return "early-1";
    }

    private static final Supplier<String> FIRST = () -> "first-1";
    private static final Supplier<String> SECOND = () -> "second-1";

    static {
        try {
            HANDLE = MethodHandles.lookup().findStatic(Shop.class, "plain", MethodType.methodType(String.class));
            REFLECTED = Shop.class.getDeclaredMethod("plain");
        } catch (ReflectiveOperationException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    interface Named {
        default String name() {
            return "default-1";
        }
    }

    static class Base implements Named {
        String describe() {
            return "base-1";
        }

        static Base derived() {
            return new Derived();
        }
    }

    static final class Derived extends Base {
        @Override
        String describe() {
            return "derived-1 " + super.describe();
        }
    }

    static final class Passing {
        final String text = "passing-1";

        @Override
        @SuppressWarnings("deprecation")
        protected void finalize() {}
    }

    static final class Kept {
        final String text = label();

        static String label() {
            return "kept-1";
        }
    }

    static final class Table {
        static final String TEXT = fill();

        static String fill() {
            return "table-1";
        }
    }

    static final class Busy {
        @Override
        public String toString() {
            return "busy-1";
        }

        static String often() {
            for (int count = 0; count < 3000; count++) new Busy().toString();
            return "";
        }
    }

    /** Only the JDK calls the method whose result it keeps. */
    static final class Indirect {
        static final String TEXT = Optional.of(new Busy()).map(String::valueOf).get();
    }

    static final class Made {
        final String text = String.valueOf(new Busy());
    }

    static final class Late {
        static String text() {
            return "late-1";
        }
    }

    @Override
    public void init() {
        greeting = "init-1";
    }

    static String plain() {
        return "plain-1";
    }

    static String lazy() {
        if (lazy == null) lazy = () -> "lazy-1";
        return lazy.get();
    }

    String reference() {
        if (reference == null) reference = this::left;
        Supplier<String> passing = Shop::plain;
        return reference.get() + " " + passing.get();
    }

    String left() {
        return "left";
    }

    String right() {
        return "right";
    }

    private static native Method reflect(String name);

    static String reflected() throws Exception {
        Callable<String> made = null;
        if (made == null) return "no lambda";
        System.load(System.getProperty("swap.library"));
        Method body = reflect(made.call());
        return body.invoke(null) + " " + body.getExceptionTypes()[0];
    }

    static String listener() {
        if (listener != null) return listener.get();
        listener = new Supplier<String>() {
            @Override
            public String get() {
                return "listener-1";
            }
        };
        return listener();
    }

    static String local(String prefix) {
        Supplier<String> made = () -> "local-1";
        return made.get();
    }

    static String waiting() throws InterruptedException {
        ENTERED.countDown();
        RELEASED.await();
        return "waiting-1 " + plain();
    }

    static String tick() {
        return "tick-1";
    }

    static void loop() {
        try {
            for (int count = 0; ; count++) {
                ticked = "loop-1 " + tick();
                if (count % 2000 == 0) Thread.sleep(1);
            }
        } catch (InterruptedException stopped) {
            ticked = "";
        }
    }

    String answer(String path) throws Throwable {
        return switch (path) {
            case "/statics" -> STATICS;
            case "/plain" -> plain() + " " + (String) HANDLE.invokeExact() + " " + REFLECTED.invoke(null);
            case "/early" -> early();
            case "/lambdas" -> FIRST.get() + " " + SECOND.get();
            case "/lazy" -> lazy();
            case "/reference" -> reference();
            case "/reflected" -> reflected();
            case "/busy" -> Busy.often();
            case "/indirect" -> Indirect.TEXT;
            case "/made" -> ((Made) (kept == null ? kept = new Made() : kept)).text;
            case "/library" -> {
                System.getProperties().put("library.defaults", new Busy());
                yield (String) Class.forName("library.Defaults").getField("TEXT").get(null);
            }
            case "/listener" -> listener();
            case "/local" -> local("captured");
            case "/virtual" -> Base.derived().describe() + " " + ((Named) new Base()).name();
            case "/passing" -> new Passing().text;
            case "/kept" -> ((Kept) (kept == null ? kept = new Kept() : kept)).text;
            case "/table" -> Table.TEXT;
            case "/late" -> Late.text();
            case "/init" -> greeting;
            case "/price" -> Prices.CURRENCY + new Prices().rate + Prices.of(3);
            case "/line" -> "line " + new Throwable().getStackTrace()[0].getLineNumber();
            case "/waiting" -> waiting();
            case "/entered" -> "waiting for " + ENTERED.getCount();
            case "/release" -> {
                RELEASED.countDown();
                yield "released";
            }
            case "/start" -> {
                new Thread(Shop::loop, "ticker").start();
                yield "started";
            }
            case "/ticked" -> ticked;
            default -> throw new IllegalArgumentException(path);
        };
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        try {
            response.getWriter().print(answer(request.getPathInfo()));
        } catch (Throwable failure) {
            throw new IOException(failure);
        }
    }
}
