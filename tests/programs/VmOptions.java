// options: -Xmx64m -XX:MaxDirectMemorySize=3m -XX:MaxRAMPercentage=40 -XX:HeapDumpPath=dumps -XX:+UseSerialGC
// modes: default

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;

/** The options that libraries ask the VM for. */
public class VmOptions {
    public static void main(String[] arguments) {
        var bean = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
        String names = "MaxHeapSize MaxDirectMemorySize MaxRAMPercentage MinRAMPercentage HeapDumpPath UseSerialGC "
                + "HeapDumpOnOutOfMemoryError OnOutOfMemoryError CompactStrings ActiveProcessorCount AutoBoxCacheMax UseZGC Unheard";
        for (String name : names.split(" ")) {
            try {
                System.out.println(name + "=" + bean.getVMOption(name).getValue() + " " + bean.getVMOption(name).getOrigin());
            } catch (IllegalArgumentException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}
