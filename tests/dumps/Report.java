import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import org.netbeans.lib.profiler.heap.FieldValue;
import org.netbeans.lib.profiler.heap.GCRoot;
import org.netbeans.lib.profiler.heap.Heap;
import org.netbeans.lib.profiler.heap.HeapFactory;
import org.netbeans.lib.profiler.heap.Instance;
import org.netbeans.lib.profiler.heap.JavaClass;
import org.netbeans.lib.profiler.heap.JavaFrameGCRoot;
import org.netbeans.lib.profiler.heap.ObjectArrayInstance;
import org.netbeans.lib.profiler.heap.ObjectFieldValue;
import org.netbeans.lib.profiler.heap.PrimitiveArrayInstance;
import org.netbeans.lib.profiler.heap.ThreadObjectGCRoot;

/** Opens a dump with NetBeans' analyser, and prints what it finds of the threads and of the classes with a prefix. */
public class Report {
    private static Heap heap;

    public static void main(String[] arguments) throws IOException {
        heap = HeapFactory.createHeap(new File(arguments[0]));
        Properties properties = heap.getSystemProperties();
        System.out.println("java.vm.name " + properties.getProperty("java.vm.name"));
        for (Object each : heap.getAllClasses()) {
            JavaClass type = (JavaClass) each;
            values(type.getStaticFieldValues()).forEach(Report::checkTarget);
            for (Object instance : type.getInstances()) {
                values(((Instance) instance).getFieldValues()).forEach(Report::checkTarget);
            }
            if (type.getName().startsWith(arguments[1])) describe(type);
        }
        for (Object root : heap.getGCRoots()) {
            if (((GCRoot) root).getInstance() == null) throw new IllegalStateException("a root leads nowhere");
            if (root instanceof ThreadObjectGCRoot thread) {
                for (StackTraceElement frame : thread.getStackTrace()) {
                    System.out.println("thread " + name(thread.getInstance()) + " at " + frame);
                }
            } else if (root instanceof JavaFrameGCRoot local) {
                StackTraceElement frame = local.getThreadGCRoot().getStackTrace()[local.getFrameNumber()];
                System.out.println("local " + show(local.getInstance()) + " in " + frame.getMethodName());
            }
        }
    }

    private static void checkTarget(FieldValue value) {
        if (value instanceof ObjectFieldValue reference && reference.getInstance() == null
                && !value.getValue().equals("0")) {
            throw new IllegalStateException(value.getField().getName() + " leads nowhere");
        }
    }

    private static void describe(JavaClass type) {
        String name = type.getName();
        System.out.println("class " + name + " of " + name(type.getClassLoader()) + ": " + type.getInstancesCount());
        values(type.getStaticFieldValues()).forEach(value -> print("static " + name, value));
        for (Object each : type.getInstances()) {
            Instance instance = (Instance) each;
            values(instance.getFieldValues()).forEach(value -> print("field " + name, value));
            List<String> path = new ArrayList<>();
            for (Instance step = instance; step != null; step = step.getNearestGCRootPointer()) {
                path.add(show(step));
                if (step.isGCRoot()) break;
            }
            System.out.println("path " + String.join(" < ", path));
        }
    }

    private static void print(String owner, FieldValue value) {
        String text = value instanceof ObjectFieldValue reference ? show(reference.getInstance()) : value.getValue();
        System.out.println(owner + "." + value.getField().getName() + " = " + text);
    }

    private static String name(Instance named) {
        return named == null ? "bootstrap" : show((Instance) named.getValueOfField("name"));
    }

    private static String show(Instance instance) {
        if (instance == null) return "null";
        String type = instance.getJavaClass().getName();
        JavaClass mirrored = heap.getJavaClassByID(instance.getInstanceId());
        if (mirrored != null) return "class " + mirrored.getName();
        if (instance instanceof PrimitiveArrayInstance array && array.getLength() > 0) {
            return type + " of " + array.getLength() + " to " + array.getValues().get(array.getLength() - 1);
        }
        if (instance instanceof ObjectArrayInstance array) return type + " of " + array.getLength();
        return type.equals("java.lang.String") ? text(instance) : type;
    }

    private static String text(Instance string) {
        List<?> values = ((PrimitiveArrayInstance) string.getValueOfField("value")).getValues();
        byte[] bytes = new byte[values.size()];
        for (int index = 0; index < bytes.length; index++) bytes[index] = Byte.parseByte((String) values.get(index));
        boolean wide = (Byte) string.getValueOfField("coder") != 0;
        return new String(bytes, java.nio.charset.Charset.forName(wide ? "UTF-16LE" : "ISO-8859-1"));
    }

    private static List<FieldValue> values(List<?> untyped) {
        return untyped.stream().map(FieldValue.class::cast).toList();
    }
}
