// javac: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// options: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED

import java.util.Arrays;
import jdk.internal.misc.Unsafe;

/** Unsafe on fields, statics, arrays and memory outside the heap. */
public class RawMemory {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();
    static Object shared;
    long number;
    byte small;

    public static void main(String[] arguments) throws Exception {
        var holder = (RawMemory) UNSAFE.allocateInstance(RawMemory.class);
        long number = UNSAFE.objectFieldOffset(RawMemory.class, "number");
        // The bits with which a routine of the VM hands a call back must pass like any others.
        long special = 0x7ff5_e7a1_0dec_11edL;
        System.out.println(UNSAFE.compareAndExchangeLong(holder, number, 0, special) + " "
                + UNSAFE.getLong(holder, number) + " " + UNSAFE.compareAndExchangeLong(holder, number, 1, 2) + " "
                + UNSAFE.compareAndExchangeLong(holder, number, special, 3) + " " + holder.number + " "
                + Double.doubleToRawLongBits(Double.longBitsToDouble(special)));
        long small = UNSAFE.objectFieldOffset(RawMemory.class.getDeclaredField("small"));
        UNSAFE.putByteVolatile(holder, small, (byte) -2);
        System.out.println(holder.small + " " + UNSAFE.getByte(holder, small) + " " + UNSAFE.getBoolean(holder, small));

        var field = RawMemory.class.getDeclaredField("shared");
        UNSAFE.compareAndSetReference(UNSAFE.staticFieldBase(field), UNSAFE.staticFieldOffset(field), null, new int[] {7});
        byte[][] garbage = new byte[1][];
        for (int round = 0; round < 2000; round++) {
            garbage[0] = new byte[20_000];
        }
        System.out.println(((int[]) shared)[0]);

        long block = UNSAFE.reallocateMemory(UNSAFE.allocateMemory(4), 16);
        UNSAFE.setMemory(block, 16, (byte) 0xff);
        UNSAFE.putInt(block + 1, 0x01020304);
        System.out.println(UNSAFE.getShort(block + 5) + " " + (int) UNSAFE.getChar(block + 5));
        short[] swapped = new short[3];
        UNSAFE.copySwapMemory(null, block + 1, swapped, Unsafe.ARRAY_SHORT_BASE_OFFSET, 6, 2);
        System.out.println(Arrays.toString(swapped));
        UNSAFE.freeMemory(block);

        for (Class<?> type : new Class<?>[] {Class.class, Runnable.class, int[].class, int.class}) {
            try {
                UNSAFE.allocateInstance(type);
            } catch (Exception refused) {
                System.out.println(refused.getClass());
            }
        }
    }
}
