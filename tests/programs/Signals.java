// javac: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// options: --add-exports=java.base/jdk.internal.misc=ALL-UNNAMED
// exit: 143

import java.util.concurrent.SynchronousQueue;
import jdk.internal.misc.Signal;

/** A signal reaches its Java handler, and SIGTERM runs the shutdown hooks. */
public class Signals {
    public static void main(String[] arguments) throws Exception {
        var arrived = new SynchronousQueue<Signal>();
        Signal.handle(new Signal("USR1"), signal -> {
            while (!arrived.offer(signal)) {
                Thread.yield();
            }
        });
        Signal.raise(new Signal("USR1"));
        System.out.println(arrived.take());
        for (String name : new String[] {"KILL", "SEGV", "NOSUCH"}) {
            try {
                Signal.handle(new Signal(name), Signal.Handler.SIG_IGN);
            } catch (IllegalArgumentException refused) {
                System.out.println(refused.getMessage());
            }
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Signal.raise(new Signal("TERM"));
        Thread.currentThread().join();
    }
}
