/** Math's sin, cos and tan stay within an ulp or two of StrictMath's at huge angles that lie near a zero or a pole. */
public class LargeAngles {
    public static void main(String[] arguments) {
        for (double angle : new double[] {Math.PI / 2, 0x1.604759040fb6fp68, 0x1.4c96c11134d36p577, 0x1.6ac5b262ca1ffp849}) {
            System.out.println(isNear(Math.sin(2 * angle), StrictMath.sin(2 * angle))
                    + " " + isNear(Math.cos(angle), StrictMath.cos(angle)) + " " + isNear(Math.tan(angle), StrictMath.tan(angle)));
        }
    }

    static boolean isNear(double value, double exact) {
        return Math.abs(value - exact) <= 2 * Math.ulp(exact);
    }
}
