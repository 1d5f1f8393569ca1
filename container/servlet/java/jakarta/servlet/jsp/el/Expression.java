package jakarta.servlet.jsp.el;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public abstract class Expression {
    public Expression() {}

    public abstract Object evaluate(VariableResolver variables) throws ELException;
}
