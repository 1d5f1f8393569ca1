package jakarta.servlet.jsp.el;

/** A part of the expression API of JSP 2.0, which JSP 4 removed. Translated {@code javax} apps may use it. */
public abstract class ExpressionEvaluator {
    public ExpressionEvaluator() {}

    public abstract Expression parseExpression(String text, Class<?> type, FunctionMapper functions) throws ELException;

    public abstract Object evaluate(String text, Class<?> type, VariableResolver variables, FunctionMapper functions)
            throws ELException;
}
