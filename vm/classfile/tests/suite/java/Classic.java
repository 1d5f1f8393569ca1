import java.io.IOException;
import java.io.StringReader;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.LinkedList;
import java.util.List;

/** Varied code that needs nothing newer than Java 5's class files, to be mutated. */
public class Classic extends AbstractList<Number> implements Cloneable {
    static final long LIMIT = 1L << 40;
    static final String TITLE = "gr\u00fc\u00dfe \0 \ud83d\ude00";
    private static volatile double total;
    private final float[][] grid;
    private byte small;

    interface Shape {
        int SIDES = 4;

        double area(long scale) throws IOException;
    }

    final class Cell implements Shape {
        @Override
        public double area(long scale) {
            return scale > LIMIT ? modCount : grid[1][small] * scale;
        }
    }

    Classic(int rows) {
        this(rows > 0 ? new float[rows][3] : null, new StringBuilder(rows < 9 ? "few" : TITLE));
    }

    private Classic(float[][] grid, CharSequence label) {
        this.grid = grid;
        small += (byte) label.length();
    }

    @Override
    public Number get(int index) {
        Number number;
        switch (index) {
            case 0: number = Integer.valueOf(small); break;
            case 1: number = Long.valueOf(LIMIT >>> index); break;
            case 2: number = null; break;
            default: number = Double.valueOf(total++);
        }
        return number;
    }

    @Override
    public synchronized int size() {
        List<Object> list = small < 0 ? new ArrayList<Object>() : new LinkedList<Object>();
        for (long[] pair = {1, 2}; pair[0]++ < pair[1]; ) {
            list.add(pair.clone());
        }
        return list instanceof ArrayList ? list.size() : super.hashCode();
    }

    static long sum(Shape[] shapes, char mode, boolean[] skip) {
        long sum = 0;
        for (int i = 0; i < shapes.length; i++) {
            try {
                synchronized (shapes) {
                    sum += skip[i] ? (short) i : (long) shapes[i].area(sum);
                }
            } catch (IOException e) {
                throw new IllegalStateException(e);
            } finally {
                switch (mode) {
                    case 'a': sum = -sum; break;
                    case 1000: sum ^= i; break;
                    default: total = (float) sum / 3 % 2.5;
                }
            }
        }
        return sum;
    }

    Object copy(String text) throws CloneNotSupportedException, IOException {
        Object[] parts = text == null ? new Integer[1] : new Long[] {Long.valueOf(new StringReader(text).read())};
        parts[0] = parts.length == 1 ? clone() : (Number) parts[1];
        return parts[0] != this ? parts : new Cell();
    }
}
