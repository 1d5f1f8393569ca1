import java.security.AccessControlContext;
import java.security.AccessControlException;
import java.security.AccessController;
import java.security.Permissions;
import java.security.PrivilegedAction;
import java.security.PrivilegedExceptionAction;
import java.security.ProtectionDomain;
import javax.security.auth.Subject;

/** The access control context follows doPrivileged through the stack and into new threads, also once it is compiled. */
@SuppressWarnings("removal")
public class AccessContexts {
    static Subject current() {
        return Subject.getSubject(AccessController.getContext());
    }

    static boolean mayExit() {
        try {
            AccessController.checkPermission(new RuntimePermission("exitVM.0"));
            return true;
        } catch (AccessControlException denied) {
            return false;
        }
    }

    public static void main(String[] arguments) throws Exception {
        var subject = new Subject();
        PrivilegedAction<Subject> ask = AccessContexts::current;
        int found = 0;
        for (int round = 0; round < 20_000; round++) {
            found += Subject.doAs(subject, ask) == subject && current() == null ? 1 : 0;
        }
        System.out.println(found);
        System.out.println(Subject.doAs(subject, (PrivilegedAction<Subject>) () -> AccessController.doPrivileged(ask)));
        Subject.doAs(subject, (PrivilegedExceptionAction<Void>) () -> {
            var child = new Thread(() -> System.out.println("inherited " + (current() == subject)));
            child.start();
            child.join();
            return null;
        });
        var nothing = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, new Permissions())});
        System.out.println(mayExit() + " "
                + AccessController.doPrivileged((PrivilegedAction<Boolean>) AccessContexts::mayExit, nothing));
    }
}
