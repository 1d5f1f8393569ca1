// javac: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// options: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED

import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import jdk.internal.misc.Unsafe;

/** What libraries take for granted about the places of fields and elements. The output is HotSpot's. */
public class LibraryLayouts {
    static final Unsafe UNSAFE = Unsafe.getUnsafe();

    static class Flag { boolean first; }

    static class FlagAndCache { boolean first; static Object unrelated; volatile Object second; }

    static class LikeLookup { Class<?> lookupClass; Class<?> previous; int allowedModes; Object domain; }

    static class Mixed { Object a; byte b; long c; int d; Object e; long f; short g; int h; }

    static class Base { byte a; Object b; }

    static class Derived extends Base { Object c; short d; byte e; }

    public static void main(String[] arguments) throws Throwable {
        arrays();
        hiddenFields();
        System.out.println("order " + order(Mixed.class, "d", "h", "g", "b", "a", "e") + order(Mixed.class, "c", "f", "a"));
        System.out.println("gaps are filled " + (offset(Derived.class, "d") < offset(Base.class, "b")));
        String name = System.getProperty("java.vm.name");
        System.out.println("name " + (name.startsWith("OpenJDK") && name.endsWith("64-Bit Server VM")));
    }

    static void arrays() {
        var types = Stream.of(boolean[].class, byte[].class, char[].class, int[].class, long[].class, Object[].class);
        System.out.println("bases " + types.map(UNSAFE::arrayBaseOffset).toList());
        var longs = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
        byte[] bytes = new byte[16];
        System.out.println((long) longs.getAndAdd(bytes, 8, 0x102L) + " " + Arrays.toString(bytes));
        System.out.println("aligned slice " + ByteBuffer.allocate(64).alignedSlice(8).capacity());
    }

    static void hiddenFields() throws Throwable {
        for (long offset : new long[] {12, offset(Flag.class, "first"), offset(FlagAndCache.class, "first")}) {
            Method closed = String.class.getDeclaredMethod("isLatin1");
            UNSAFE.putBoolean(closed, offset, true);
            System.out.println("opened " + closed.invoke("abc"));
        }
        for (long offset : new long[] {12, offset(LikeLookup.class, "allowedModes")}) {
            MethodHandles.Lookup lookup = MethodHandles.lookup();
            UNSAFE.putInt(lookup, offset, -1);
            var closed = lookup.findVirtual(String.class, "isLatin1", MethodType.methodType(boolean.class));
            System.out.println("trusted " + (boolean) closed.invokeExact("abc"));
        }
        System.out.println("Lookup " + offset(MethodHandles.Lookup.class, "lookupClass"));
        System.out.println("Field " + Stream.of("modifiers", "trustedFinal", "root").map(name -> offset(Field.class, name)).toList());
    }

    static long offset(Class<?> type, String field) {
        return UNSAFE.objectFieldOffset(type, field);
    }

    static boolean order(Class<?> type, String... fields) {
        List<Long> offsets = Stream.of(fields).map(field -> offset(type, field)).toList();
        return offsets.equals(offsets.stream().sorted().toList());
    }
}
