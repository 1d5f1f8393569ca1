/** A power of one half is the correctly rounded square root, except at the special values of Math.pow. */
public class SquareRoots {
    public static void main(String[] arguments) {
        for (double base : new double[] {0.0013831258644536654, -0.0, -1, Double.NEGATIVE_INFINITY}) {
            System.out.println(Math.pow(base, 0.5));
        }
    }
}
