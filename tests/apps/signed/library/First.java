package library;

public final class First {
    /** A javax app has this translated. */
    public static final String TEXT = "javax.servlet.version-0";

    private First() {}

    public static final class Second {
        public static final String TEXT = "second";

        private Second() {}
    }
}
