package shared;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** A library's own data, which holds on to what apps put into it. */
public final class Registry {
    public static final List<Object> ENTRIES = new CopyOnWriteArrayList<>();
    public static Object slot;

    private Registry() {}
}
