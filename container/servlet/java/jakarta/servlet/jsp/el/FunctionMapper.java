package jakarta.servlet.jsp.el;

import java.lang.reflect.Method;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public interface FunctionMapper {
    Method resolveFunction(String prefix, String name);
}
