/** Math.tan stays within an ulp or two of StrictMath's at huge angles that lie near a pole. */
public class LargeAngles {
    public static void main(String[] arguments) {
        for (double angle : new double[] {Math.PI / 2, 0x1.604759040fb6fp68, 0x1.6ac5b262ca1ffp849}) {
            double exact = StrictMath.tan(angle);
            System.out.println(Math.abs(Math.tan(angle) - exact) <= 2 * Math.ulp(exact));
        }
    }
}
