import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.concurrent.Semaphore;

/** The strengths of reference, finalizers, and what survives being moved. */
public class Reachability {
    static final Semaphore FINALIZED = new Semaphore(0);
    static volatile Object revived;

    static class Revenant {
        @Override
        @SuppressWarnings("deprecation")
        protected void finalize() {
            revived = this;
            FINALIZED.release();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Object strong = new Object();
        int hash = strong.hashCode();
        String interned = new String(new char[] {'k', 'e', 'p', 't', '!'}).intern();
        ReferenceQueue<Object> queue = new ReferenceQueue<>();
        Reference<Object> held = new WeakReference<>(strong, queue);
        Reference<Object> soft = new SoftReference<>(new Object());
        Reference<Object> weak = new WeakReference<>(new Object(), queue);
        System.gc();
        System.out.println("weak " + (queue.remove() == weak) + " " + weak.get());
        System.out.println("held " + (held.get() == strong) + ", soft " + (soft.get() != null));
        System.out.println("hash " + (strong.hashCode() == hash) + ", interned " + (interned == "kept!"));

        Reference<Object> phantom = new PhantomReference<>(new Revenant(), queue);
        System.gc();
        FINALIZED.acquire();
        System.gc();
        System.out.println("revived " + (revived != null) + ", phantom " + queue.poll());
        revived = null;
        Reference<?> enqueued;
        do {
            System.gc();
        } while ((enqueued = queue.remove(20)) == null);
        System.out.println("phantom " + (enqueued == phantom) + ", finalized again " + FINALIZED.tryAcquire());
        Reference.reachabilityFence(strong);
    }
}
