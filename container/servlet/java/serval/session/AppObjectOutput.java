package serval.session;

import java.io.Externalizable;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.OutputStream;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Set;
import java.util.TreeSet;

/** Writes what {@link AppObjectStream} reads. */
class AppObjectOutput extends ObjectOutputStream {
    AppObjectOutput(OutputStream target) throws IOException {
        super(target);
    }

    /** A stream names no fields of an {@link Externalizable}, and a reader needs them to tell whether it has changed. */
    @Override
    protected void annotateClass(Class<?> type) throws IOException {
        if (Externalizable.class.isAssignableFrom(type)) writeInt(hashOfFields(type));
    }

    static int hashOfFields(Class<?> type) {
        Set<String> fields = new TreeSet<>();
        for (Field field : type.getDeclaredFields()) {
            if (!Modifier.isStatic(field.getModifiers())) fields.add(field.getName() + " " + field.getType());
        }
        return fields.toString().hashCode();
    }
}
