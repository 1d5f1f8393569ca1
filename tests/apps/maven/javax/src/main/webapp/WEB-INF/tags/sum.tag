<% javax.servlet.jsp.el.ExpressionEvaluator evaluator = jspContext.getExpressionEvaluator(); %>
<%= evaluator.evaluate("$" + "{name} $" + "{1 + 2}", String.class, jspContext.getVariableResolver(), null) %>
