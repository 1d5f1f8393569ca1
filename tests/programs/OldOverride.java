// javac: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED
// options: --add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED

import java.util.function.IntSupplier;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Opcodes;

/** Only from Java 7 on does a method override a public one past a package-private one that it cannot see. */
public class OldOverride extends ClassLoader implements Opcodes {
    public static class Top implements IntSupplier {
        public int value() {
            return 1;
        }

        @Override
        public int getAsInt() {
            return value();
        }
    }

    Class<?> subclass(int version, String name, String parent, int access, int value) {
        var writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        writer.visit(version, ACC_PUBLIC, name, null, parent, null);
        var constructor = writer.visitMethod(ACC_PUBLIC, "<init>", "()V", null, null);
        constructor.visitVarInsn(ALOAD, 0);
        constructor.visitMethodInsn(INVOKESPECIAL, parent, "<init>", "()V", false);
        constructor.visitInsn(RETURN);
        constructor.visitMaxs(0, 0);
        var method = writer.visitMethod(access, "value", "()I", null, null);
        method.visitIntInsn(BIPUSH, value);
        method.visitInsn(IRETURN);
        method.visitMaxs(0, 0);
        byte[] bytes = writer.toByteArray();
        return defineClass(null, bytes, 0, bytes.length);
    }

    public static void main(String[] arguments) throws Exception {
        var loader = new OldOverride();
        loader.subclass(V1_8, "a/Middle", "OldOverride$Top", 0, 2);
        for (int version : new int[] {V1_6, V1_7}) {
            Class<?> bottom = loader.subclass(version, "b/Bottom" + version, "a/Middle", ACC_PUBLIC, 3);
            System.out.println(version + ": " + ((IntSupplier) bottom.getConstructor().newInstance()).getAsInt());
        }
    }
}
