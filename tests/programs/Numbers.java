import java.util.function.LongBinaryOperator;

/** Arithmetic and conversions on the values where machines and languages differ, often enough to be compiled. */
public class Numbers {
    static final long[] EDGES = {0, 1, -1, 7, -13, 31, 32, 63, 64, 255, Integer.MIN_VALUE, Integer.MAX_VALUE,
        Long.MIN_VALUE, Long.MAX_VALUE, 0x8000_0000_8000_0001L, 0x7ff8_0000_0000_0000L, 0x7ff0_0000_7f80_0000L};

    static void check(String name, LongBinaryOperator operation) {
        long hash = 0;
        for (int round = 0; round < 40; round++) {
            for (long a : EDGES) {
                for (long b : EDGES) {
                    try {
                        hash = hash * 31 + operation.applyAsLong(a, b);
                    } catch (ArithmeticException e) {
                        hash += e.getMessage() == null || e.getMessage().equals("/ by zero") ? 1 : 2;
                    }
                }
            }
        }
        System.out.println(name + " " + Long.toHexString(hash));
    }

    static double real(long bits) {
        return Double.longBitsToDouble(bits);
    }

    static float small(long bits) {
        return Float.intBitsToFloat((int) bits);
    }

    static int choose(int key) {
        int dense = switch (key) { case -1 -> 3; case 0 -> 5; case 1 -> 7; default -> 11; };
        return dense + switch (key) { case Integer.MIN_VALUE -> 100; case 64 -> 200; case Integer.MAX_VALUE -> 300; default -> 0; };
    }

    public static void main(String[] arguments) {
        check("int", (a, b) -> ((int) a + (int) b) * (int) a - -(int) b);
        check("int division", (a, b) -> (int) a / (int) b * 3L + (int) a % (int) b);
        check("int shifts", (a, b) -> (int) a << b ^ (int) a >> b ^ (int) a >>> b);
        check("long", (a, b) -> (a + b) * a - -b + (a & b) + (a | b));
        check("long division", (a, b) -> a / b * 3 + a % b);
        check("long shifts", (a, b) -> a << b ^ a >> b ^ a >>> b);
        check("narrowing", (a, b) -> (byte) a + (char) b + (short) (a + b));
        check("double", (a, b) -> Double.doubleToLongBits(real(a) * b + real(b) / a - real(a) % b));
        check("float", (a, b) -> Float.floatToIntBits(small(a) * b + small(b) / a - (float) a % b));
        check("from double", (a, b) -> (int) real(a) + (long) (a * 1e3) + (long) real(b));
        check("from float", (a, b) -> (int) small(a) + (long) small(b) + (int) (float) real(a));
        check("order", (a, b) -> (real(a) < real(b) ? 1 : 0) + (real(a) >= real(b) ? 2 : 0) + (small(a) != small(b) ? 4 : 0));
        check("switch", (a, b) -> choose((int) a) * 1000L + choose((int) b));
        check("stack", (a, b) -> {
            long[] longs = {a, b};
            int[] ints = {(int) a};
            return (longs[0] += longs[1]++) + (ints[0] <<= 2) + longs[1]-- + ints[0]++;
        });
    }
}
