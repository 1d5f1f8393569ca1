package jakarta.servlet.jsp.el;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public interface VariableResolver {
    Object resolveVariable(String name) throws ELException;
}
