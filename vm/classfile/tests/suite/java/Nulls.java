import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.List;

/** Each method whose name starts with "fail" meets one null. Prints the method's name and the exception's message. */
public class Nulls {
    static Nulls shared;
    static int[] numbers = {0};
    static boolean yes = true;
    Nulls next;
    long wide;
    Nulls[] children = new Nulls[2];

    public static void main(String[] arguments) throws ReflectiveOperationException {
        for (Method method : Nulls.class.getDeclaredMethods()) {
            if (method.getName().startsWith("fail")) {
                try {
                    method.invoke(new Nulls(), method.getParameterCount() == 0 ? new Object[0] : new Object[] {1L, null});
                } catch (InvocationTargetException e) {
                    System.out.println(method.getName() + " " + e.getCause().getMessage());
                }
            }
        }
    }

    static Nulls none(String[][] a, StringBuilder b, Object c, List<String> d, double e) { return null; }
    static int zero() { return 0; }
    void take(long a, Integer b) {}
    Nulls loop() { next = this; children[0] = this; return this; }

    long failThis() { return next.wide; }
    void failAssign() { next.wide = 1; }
    void failStatic() { shared.take(1, null); }
    void failParameter(long a, Nulls b) { b.wide = a; }
    static void failStaticParameter(long a, Nulls b) { b.wide = a; }
    void failReassigned(long a, Nulls b) { b = shared; b.wide = a; }
    void failMaybeReassigned(long a, Nulls b) { if (!yes) { b = shared; } b.wide = a; }
    void failReassignedFirst(long a, Nulls b) { if (yes) { b = shared; } else { a = 2; } b.wide = a; }
    void failReassignedLater(long a, Nulls b) { for (;;) { b.wide = a; b = shared; } }
    void failInHandler(long a, Nulls b) { b = shared; try { a /= zero(); } catch (ArithmeticException e) { b.wide = a; } }
    void failLocal() { Nulls local = null; local.wide = 1; }
    void failResult() { none(null, null, null, null, 1).wide = 1; }
    void failResultField() { new Nulls().loop().children[1].wide = 1; }
    void failNewField() { new Nulls().next.wide = 1; }
    void failElement() { int i = 1; children[i].wide = 1; }
    void failNestedIndex() { children[numbers[zero()]].wide = 1; }
    void failComputedIndex() { children[zero() + 1].wide = 1; }
    void failNewArray() { (new Nulls[300])[200].wide = 1; }
    void failLongChain() { loop().next.next.next.next.next.children[1].wide = 1; }
    void failLongArrays() { loop().children[0].children[0].children[0].children[1].wide = 1; }
    void failEither() { (yes ? shared : next).wide = 1; }
    void failCast() { ((Nulls) (Object) shared).wide = 1; }
    void failLiteral() { ((Nulls) null).wide = 1; }
    int failLength() { int[] array = null; return array.length; }
    boolean failLoad() { boolean[] array = null; return array[0]; }
    void failStore() { double[] array = null; array[0] = 1; }
    void failStoreObject() { String[] array = null; array[0] = ""; }
    void failCompound() { char[] array = null; array[0]++; }
    void failThrow() { Error error = null; throw error; }
    void failLock() { synchronized (shared) { yes = true; } }
    void failInterface() { List<String> list = null; list.add(0, ""); }
    void failString() { String text = null; text.concat(""); }
    void failBuilder() { StringBuilder text = null; text.append(text); }
    void failArrayMethod() { String[] array = null; array.clone(); }
    void failSwitch() { Nulls local = null; switch (zero()) { case 1: return; case 5: yes = true; break; default: } local.wide = 1; }
}
