package serval.shared;

import jakarta.el.ELContext;
import jakarta.servlet.jsp.JspContext;
import jakarta.servlet.jsp.el.ExpressionEvaluator;
import jakarta.servlet.jsp.el.VariableResolver;

/** What {@link JspContext} had until JSP 3.1. */
public interface FormerJspContext {
    default ExpressionEvaluator getExpressionEvaluator() {
        return new Evaluator();
    }

    default VariableResolver getVariableResolver() {
        ELContext context = ((JspContext) this).getELContext();
        return name -> context.getELResolver().getValue(context, null, name);
    }
}
