import static java.lang.invoke.MethodType.methodType;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.util.Arrays;
import jdk.internal.access.SharedSecrets;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.ConstantDynamic;
import jdk.internal.org.objectweb.asm.Handle;
import jdk.internal.org.objectweb.asm.MethodVisitor;
import jdk.internal.org.objectweb.asm.Opcodes;
import jdk.internal.org.objectweb.asm.Type;
import jdk.internal.reflect.ConstantPool;

// javac: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED --add-exports=java.base/jdk.internal.access=ALL-UNNAMED --add-exports=java.base/jdk.internal.reflect=ALL-UNNAMED
// options: -esa --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED --add-exports=java.base/jdk.internal.access=ALL-UNNAMED --add-exports=java.base/jdk.internal.reflect=ALL-UNNAMED
public class DynamicConstants {
    static final Handle BOOTSTRAP = new Handle(Opcodes.H_INVOKESTATIC, "DynamicConstants", "bootstrap",
            methodType(Object.class, MethodHandles.Lookup.class, String.class, Class.class, Object[].class)
                    .toMethodDescriptorString(), false);

    static final class Sample {
        static int size;

        static int twice() {
            return Math.abs(size);
        }
    }

    public static Object bootstrap(MethodHandles.Lookup caller, String name, Class<?> type, Object... arguments) {
        System.out.println("bootstrap " + name + " " + type + " " + Arrays.deepToString(arguments));
        return switch (name) {
            case "byte" -> (byte) -3;
            case "wide" -> 1L << 40;
            case "half" -> 0.5;
            case "array" -> new int[] {1, 2};
            case "none" -> null;
            default -> throw new IllegalStateException(name);
        };
    }

    public static void main(String[] arguments) throws Throwable {
        load(new ConstantDynamic("byte", "B", BOOTSTRAP));
        load(new ConstantDynamic("wide", "J", BOOTSTRAP, "lone"));
        load(new ConstantDynamic("half", "D", BOOTSTRAP, new ConstantDynamic("array", "[I", BOOTSTRAP, 1, 2f)));
        load(new ConstantDynamic("none", "Ljava/lang/String;", BOOTSTRAP, new ConstantDynamic("none", "[J", BOOTSTRAP)));
        load(new ConstantDynamic("fails", "I", BOOTSTRAP));
        ConstantPool pool = SharedSecrets.getJavaLangAccess().getConstantPool(Sample.class);
        for (int index = 1; index < pool.getSize(); index++) {
            switch (pool.getTagAt(index)) {
                case FIELDREF -> System.out.println(pool.getFieldAt(index));
                case METHODREF -> System.out.println(pool.getMethodAt(index) + " " + pool.getMemberRefInfoAt(index)[2]);
                default -> { }
            }
        }
    }

    static void load(ConstantDynamic constant) throws Throwable {
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(Opcodes.V17, 0, "Loads", null, "java/lang/Object", null);
        MethodVisitor code = writer.visitMethod(Opcodes.ACC_STATIC, "get", "()" + constant.getDescriptor(), null, null);
        code.visitLdcInsn(constant);
        code.visitInsn(Type.getType(constant.getDescriptor()).getOpcode(Opcodes.IRETURN));
        code.visitMaxs(0, 0);
        MethodHandles.Lookup lookup = MethodHandles.lookup().defineHiddenClass(writer.toByteArray(), true);
        MethodHandle get = lookup.unreflect(lookup.lookupClass().getDeclaredMethod("get"));
        Object last = null;
        for (int round = 0; round < 2000; round++) {
            try {
                last = get.invoke();
            } catch (BootstrapMethodError e) {
                last = e.getClass();
            }
        }
        System.out.println(last);
    }
}
