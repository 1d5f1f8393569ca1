/** A volatile read never overtakes a volatile write, even where only a reentered monitor is left between the two. */
public class CompiledOrdering {
    static final int STEPS = 50_000, ROUNDS = 10;

    static final class Side {
        volatile int step;
        final int[] seen = new int[STEPS + 1];

        synchronized void publish(int next) {
            step = next;
        }

        synchronized int advance(int next, Side other) {
            publish(next);
            return other.step;
        }

        void race(Side other) {
            step = 1;
            while (other.step == 0) Thread.yield();
            for (int next = 2; next <= STEPS; next++) seen[next] = advance(next, other);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        int overtaken = 0;
        for (int round = 0; round < ROUNDS; round++) {
            Side left = new Side(), right = new Side();
            Thread rival = new Thread(() -> right.race(left));
            rival.start();
            left.race(right);
            rival.join();
            // Of any two writes, one on each side, at least one is seen by the read after the other.
            for (int step = 2; step <= STEPS; step++) {
                int missed = left.seen[step] + 1;
                if (missed <= STEPS && right.seen[missed] < step) overtaken++;
            }
        }
        System.out.println("overtaken " + overtaken);
    }
}
