import java.util.Arrays;

/** Checks that were moved out of a loop still fail in the right iteration, and a running loop can be compiled. */
public class CompiledLoops {
    interface Loop {
        void run(int[] values, int from, int to);
    }

    static int[] shared = new int[40];

    public static void main(String[] args) {
        check("up", (values, from, to) -> { for (int i = from; i < to; i++) values[i] += i; });
        check("up to", (values, from, to) -> { for (int i = from; i <= to; i++) values[i - 1]++; });
        check("down", (values, from, to) -> { for (int i = to; i > from; i--) values[i] += i; });
        check("stride", (values, from, to) -> { for (int i = from; i < to; i += 3) values[i + 2] += values[i] + 1; });
        check("offset", (values, from, to) -> { for (int i = 0; i < to; i++) values[from + i]++; });
        check("wrapping", (values, from, to) -> { for (int i = from; i < to; i += 1 << 30) values[i >> 27]++; });
        check("early exit", (values, from, to) -> { for (int i = from; i < to && i != 35; i++) values[i]++; });
        check("changing array", (values, from, to) -> {
            shared = values;
            for (int i = from; i < to; i++) {
                shared[i]++;
                if (i == 33) shared = new int[5];
            }
        });
        System.out.println("nested " + nested());
        System.out.println("locked " + locked(new Object()));
    }

    static void check(String name, Loop loop) {
        int[][] ranges = {{0, 40}, {-1, 5}, {5, 41}, {9, 3}, {39, 39}, {0, Integer.MAX_VALUE}, {Integer.MIN_VALUE, 2}};
        StringBuilder line = new StringBuilder(name);
        for (int[] range : ranges) {
            for (int warm = 0; warm < 300; warm++) loop.run(new int[40], 1, 30);
            int[] values = new int[40];
            try {
                loop.run(values, range[0], range[1]);
            } catch (ArrayIndexOutOfBoundsException e) {
                line.append(" !").append(e.getMessage().split(" ")[1]);
            }
            line.append(' ').append(Arrays.hashCode(values));
        }
        loop.run(null, 7, -7);
        System.out.println(line);
    }

    static String nested() {
        long whole = 1;
        double real = 0.5;
        float small = 2;
        String text = "a", other = "b";
        for (int i = 0; i < 60; i++) {
            for (int j = 0; j < 50; j++) {
                for (int k = 0; k < 40; k++) {
                    whole = whole * 31 + (i ^ j ^ k);
                    if (k == j) continue;
                    real = real / 2 + small;
                }
                small = j % 9;
                String swapped = text;
                text = other;
                other = swapped;
            }
            if (i == 55) text += i;
        }
        return whole + " " + real + " " + text + other;
    }

    static synchronized String locked(Object lock) {
        int sum = 0;
        for (int round = 0; round < 40; round++) {
            try {
                synchronized (lock) {
                    for (int i = 0; i < 3000; i++) sum += i / (round == 30 ? 2500 - i : 1);
                }
            } catch (ArithmeticException e) {
                sum ^= Thread.holdsLock(lock) ? 1 : 2;
            }
        }
        return sum + " " + Thread.holdsLock(lock) + " " + Thread.holdsLock(CompiledLoops.class);
    }
}
