import java.util.concurrent.CountDownLatch;

/** What starts a class's initialization, in which order, and what a failure leaves behind. */
public class Initialization {
    static int say(String text) {
        System.out.println(text);
        return 1;
    }

    interface Plain { int MARK = say("Plain"); }
    interface WithDefault { int MARK = say("WithDefault"); default void method() { } }
    static class Parent { static int inherited = say("Parent"); }
    static class Child extends Parent implements Plain, WithDefault {
        static final String CONSTANT = "constant";
        static { say("Child"); }
    }

    static class Circle {
        static int seenEarly = Other.value;
        static int value = 5;
    }
    static class Other { static int value = Circle.value + 1; }

    static class Broken { static int value = Integer.parseInt("x"); }

    static final CountDownLatch BEGUN = new CountDownLatch(1);
    static class Slow {
        static int value;
        static {
            BEGUN.countDown();
            for (int i = 0; i < 200_000; i++) {
                value += i & 1;
            }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        say(Child.CONSTANT + " " + new Child[1].length + " " + Child.class.getSimpleName() + " " + Child.inherited);
        say("made " + (new Child() != null));
        say("circle " + Circle.seenEarly + " " + Other.value);
        for (int attempt = 0; attempt < 2; attempt++) {
            try {
                say("value " + Broken.value);
            } catch (LinkageError e) {
                say(e.getClass().getSimpleName() + " " + e.getMessage());
            }
        }
        Thread first = new Thread(() -> Slow.value += 0);
        first.start();
        BEGUN.await();
        say("slow " + Slow.value);
        first.join();
    }
}
