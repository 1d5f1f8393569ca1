package swap;

final class Prices {
    static final String CURRENCY = "EUR ";
    final int rate = 7;

    static String of(long count) {
        return " long";
    }
}
