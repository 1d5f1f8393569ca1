import java.io.Serializable;

/** The exceptions that instructions and array copies throw, with their messages. */
public class Failures {
    static void show(Runnable action) {
        try {
            action.run();
            System.out.println("nothing");
        } catch (RuntimeException e) {
            System.out.println(e);
        }
    }

    public static void main(String[] arguments) {
        Object text = "text";
        Object[] strings = new String[2];
        int[] ints = new int[3];
        show(() -> ints[arguments.length - 1]++);
        show(() -> strings[0] = 1);
        show(() -> ((Integer) text).intValue());
        show(() -> ((Runnable) text).run());
        show(() -> ((Serializable[]) (Object) new int[1][1]).clone());
        show(() -> ((Object[]) (Object) ints).clone());
        show(() -> strings[1].hashCode());
        show(() -> System.out.println(new int[0][arguments.length - 2].length));
        show(() -> System.arraycopy(text, 0, ints, 0, 1));
        show(() -> System.arraycopy(ints, 0, new long[3], 0, 1));
        show(() -> System.arraycopy(ints, 2, ints, 0, 2));
        show(() -> System.arraycopy(strings, 0, strings, -1, 1));
        show(() -> System.arraycopy(new Object[] {"first", 2}, 0, strings, 0, 2));
        System.out.println(strings[0] + " " + strings[1]);
    }
}
