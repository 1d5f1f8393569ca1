import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.util.List;
import java.util.function.LongFunction;
import java.util.function.Supplier;

/** The attributes and constants of Java 17's class files. */
@Modern.Note(names = {"a", "b"}, weight = 2.5, open = true, type = int[].class, policy = @Retention(RetentionPolicy.CLASS))
@FunctionalInterface
public interface Modern<T> {
    @Retention(RetentionPolicy.RUNTIME)
    @Target({ElementType.TYPE, ElementType.TYPE_USE, ElementType.PARAMETER, ElementType.RECORD_COMPONENT})
    @interface Note {
        String[] names() default {};

        double weight() default 1;

        boolean open() default false;

        Class<?> type() default void.class;

        Retention policy() default @Retention(RetentionPolicy.SOURCE);
    }

    sealed interface Tree permits Leaf, Color {}

    record Leaf(@Note List<String> words, long weight) implements Tree {}

    enum Color implements Tree { RED, GREEN }

    T make(@Note int size) throws InterruptedException;

    default LongFunction<String> describe(Tree tree, double scale) {
        Supplier<StringBuilder> builder = StringBuilder::new;
        return count -> tree instanceof Leaf leaf ? leaf.words() + ":" + count * scale : label(builder.get());
    }

    private String label(@Note Object subject) {
        return switch (subject.toString()) {
            case "x" -> Modern.class.getName();
            default -> new Object() {}.toString();
        };
    }
}
