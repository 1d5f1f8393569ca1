package serval.shared;

import jakarta.el.ELContext;
import java.beans.FeatureDescriptor;
import java.util.Iterator;

/** What {@code ELResolver} had until EL 5. */
public interface FormerELResolver {
    /** Null, as in EL 5. Only design tools ask. */
    default Iterator<FeatureDescriptor> getFeatureDescriptors(ELContext context, Object base) {
        return null;
    }
}
