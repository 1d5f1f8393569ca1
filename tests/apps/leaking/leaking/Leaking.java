package leaking;

import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;

/** Leaves its objects in the shared library's slot. */
@WebServlet("/*")
public class Leaking extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws ServletException {
        try {
            Object left = request.getPathInfo().equals("/many") ? many() : pending();
            Class.forName("shared.Registry").getField("slot").set(null, left);
        } catch (ReflectiveOperationException e) {
            throw new ServletException(e);
        }
    }

    /** Objects of several classes, at many depths of two collections. */
    private static Object many() {
        Map<Integer, Object> tree = new TreeMap<>();
        List<Object> chain = new LinkedList<>();
        for (int index = 0; index < 40; index++) {
            int number = index;
            Supplier<Integer> supplier = () -> number;
            tree.put(index, index % 2 == 0 ? supplier : new Leaking());
            chain.add(new Object() {});
        }
        return List.of(tree, chain);
    }

    /** Two references as the collector links them for a moment, until they are enqueued. */
    private static Object pending() throws ReflectiveOperationException {
        Reference<Object> first = new WeakReference<>(null);
        Field link = Reference.class.getDeclaredField("discovered");
        link.setAccessible(true);
        link.set(first, new WeakReference<Object>(null) {});
        return first;
    }
}
