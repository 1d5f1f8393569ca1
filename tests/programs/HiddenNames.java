import java.lang.invoke.MethodHandles;

/** In a hidden class, its own name in a descriptor stands for the class that its loader has by that name. */
public class HiddenNames {
    public static class Plain {
        Object self = this;

        @Override public String toString() { return "is itself: " + (self instanceof Plain); }
    }

    public static class PassesItself {
        @Override public String toString() { return describe(this); }

        static String describe(PassesItself other) { return "accepted"; }
    }

    public static class StoresItself {
        static StoresItself[] all = new StoresItself[1];
    }

    public static void main(String[] arguments) throws Exception {
        for (Class<?> model : new Class<?>[] {Plain.class, PassesItself.class, StoresItself.class}) {
            try (var in = model.getResourceAsStream(model.getName() + ".class")) {
                Class<?> hidden = MethodHandles.lookup().defineHiddenClass(in.readAllBytes(), true).lookupClass();
                System.out.println(hidden.getConstructor().newInstance());
            } catch (LinkageError error) {
                System.out.println(error.getClass().getName());
            }
        }
    }
}
