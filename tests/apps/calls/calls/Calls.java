package calls;

import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Method;
import java.util.List;
import java.util.TreeSet;
import java.util.function.Supplier;

/** Calls one method in every way, often enough for each to be compiled, and answers with the results it met. */
@WebServlet("/calls")
public class Calls extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final Base BASE = new Base();
    /** So many classes that calls go through the tables. */
    private static final Base[] MANY = {BASE, new Base() {}, new Base() {}, new Base() {}, new Overriding()};
    private static final Supplier<String> REFERENCE = BASE::name;
    private static final Method REFLECTED;
    private static final MethodHandle HANDLE;

    static {
        System.load(System.getProperty("calls.library"));
        try {
            REFLECTED = Base.class.getMethod("name");
            HANDLE = MethodHandles.lookup().unreflect(REFLECTED);
        } catch (ReflectiveOperationException impossible) {
            throw new IllegalStateException(impossible);
        }
    }

    private static final MethodHandle BOUND = HANDLE.bindTo(BASE);

    interface Named {
        String name();
    }

    static class Base implements Named {
        @Override
        public String name() {
            return "version-0";
        }
    }

    static final class Overriding extends Base {
        @Override
        public String name() {
            return super.name();
        }
    }

    private static native String byId(Base base);

    private static List<String> call(Base base) throws Throwable {
        return List.of(
                base.name(),
                ((Named) base).name(),
                REFERENCE.get(),
                (String) REFLECTED.invoke(base),
                (String) HANDLE.invokeExact(base),
                (String) BOUND.invokeExact(),
                byId(base));
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        TreeSet<String> met = new TreeSet<>();
        try {
            for (int count = 0; count < 500; count++) met.addAll(call(MANY[count % MANY.length]));
        } catch (Throwable failure) {
            throw new IOException(failure);
        }
        response.getWriter().print(met);
    }
}
