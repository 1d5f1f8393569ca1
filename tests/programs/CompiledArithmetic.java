import java.util.function.DoubleBinaryOperator;
import java.util.function.IntBinaryOperator;
import java.util.function.LongBinaryOperator;

/** Every operation gives the same answers on edge values before and after it is compiled, with and without constants. */
public class CompiledArithmetic {
    static final long[] WHOLE = {
        0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33, 63, 64, 127, 128, 255, 65535, 65536, 1000003, -1000003,
        Integer.MAX_VALUE, Integer.MIN_VALUE, Integer.MIN_VALUE + 1, 1L << 32, Long.MAX_VALUE, Long.MIN_VALUE, 0x123456789abcdefL,
    };
    static final double[] REAL = {
        0, -0.0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 3e9, -3e9, 1e19, -1e19, 1e300, Double.MIN_VALUE, Float.MAX_VALUE,
        Double.NaN, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY,
    };

    public static void main(String[] args) {
        ints("divide", (a, b) -> a / b * 31 + a % b);
        ints("divide by constants", (a, b) -> a / 7 + b / -7 + a % 10 + b % 16 + a / 2 + a / Integer.MAX_VALUE
            + b / Integer.MIN_VALUE + a / -1 + b % -1 + (a >>> 1) / 8 + (b & 1023) % 4 + a / 641);
        ints("multiply", (a, b) -> a * 31 + b * 8 + a * -1 + b * 255 + a * b + a * Integer.MIN_VALUE);
        ints("shift", (a, b) -> (a << b) ^ (a >> b) * 3 ^ (a >>> b) * 5 ^ (a << 33) ^ (b >>> 32) ^ (a << 5 | a >>> 27));
        ints("narrow", (a, b) -> (byte) a + (char) b * 3 + (short) (a + b) * 5 + (byte) (a & 127) + (char) (byte) b);
        ints("ranges", (a, b) -> ((a & 255) + b < 0 ? 1 : 0) + (a + 1 > a ? 2 : 0) + (-a < 0 ? 4 : 0)
            + (Math.abs(b) >= 0 ? 8 : 0) + (a % 5 < 0 ? 16 : 0) + (a > 0 && a - 1 < a ? 32 : 0) + (a + b - b));
        ints("bits", (a, b) -> Integer.numberOfLeadingZeros(a) + Integer.numberOfTrailingZeros(b) * 64 + Integer.bitCount(a)
            + Integer.reverseBytes(b) + Integer.rotateLeft(a, b) * 3 + Integer.rotateRight(a, b) + Math.min(a, b) * 7 + Math.max(a, b));
        longs("long divide", (a, b) -> a / b * 31 + a % b);
        longs("long divide by constants", (a, b) -> a / 10 + b / 7 + a % 1000 + b / 4 + a / Long.MAX_VALUE + b % 8
            + a / 1_000_000_007L + b / -3 + (a >>> 3) / 3);
        longs("long bits", (a, b) -> (a << b) ^ (a >> b) * 3 ^ (a >>> b) * 5 ^ Long.numberOfLeadingZeros(a) ^ Long.bitCount(b) * 99
            ^ Long.rotateLeft(a, (int) b) ^ Long.reverseBytes(a) ^ Math.multiplyHigh(a, b) ^ Long.numberOfTrailingZeros(b));
        longs("long convert", (a, b) -> (int) a + (long) (float) b + (long) (double) a + Long.compare(a, b) + (a <= b ? 4 : 9));
        reals("real", (a, b) -> a * b + a / b - b);
        reals("remainder", (a, b) -> a % b + (float) a % (float) b);
        reals("compare", (a, b) -> (a < b ? 1 : 0) + (a <= b ? 2 : 0) + (a > b ? 4 : 0) + (a >= b ? 8 : 0) + (a == b ? 16 : 0)
            + (a != b ? 32 : 0) + (!((float) a < (float) b) ? 64 : 0) + (!(a >= b) ? 128 : 0) + Double.compare(a, b) * 256);
        reals("convert", (a, b) -> (int) a + (double) (long) b + (int) (float) b + (byte) a + (double) (long) (float) a);
        reals("minimum", (a, b) -> 1 / Math.min(a, b) + 3 / Math.max((float) a, (float) b));
        reals("round", (a, b) -> 1 / Math.floor(a) + Math.ceil(b) + Math.rint(a) * 3 + Math.sqrt(Math.abs(b)) + -a);
        reals("fused", (a, b) -> Math.fma(a, b, 0.1));
    }

    static void ints(String name, IntBinaryOperator operation) {
        longs(name, (a, b) -> operation.applyAsInt((int) a, (int) b));
    }

    static void reals(String name, DoubleBinaryOperator operation) {
        report(name, REAL.length, (i, j) -> Double.doubleToLongBits(operation.applyAsDouble(REAL[(int) i], REAL[(int) j])));
    }

    static void longs(String name, LongBinaryOperator operation) {
        report(name, WHOLE.length, (i, j) -> operation.applyAsLong(WHOLE[(int) i], WHOLE[(int) j]));
    }

    static void report(String name, int count, LongBinaryOperator operation) {
        var sums = new java.util.TreeSet<Long>();
        for (int round = 0; round < 8; round++) {
            long sum = 0;
            for (int pair = 0; pair < count * count; pair++) {
                try {
                    sum = sum * 1_000_003 + operation.applyAsLong(pair / count, pair % count);
                } catch (ArithmeticException e) {
                    sum++;
                }
            }
            sums.add(sum);
        }
        System.out.println(name + " " + sums);
    }
}
