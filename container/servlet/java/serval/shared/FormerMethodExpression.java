package serval.shared;

import jakarta.el.MethodExpression;

/** What {@link MethodExpression} had until EL 4, with the spelling that it had. */
public interface FormerMethodExpression {
    default boolean isParmetersProvided() {
        return ((MethodExpression) this).isParametersProvided();
    }
}
