package serval.shared;

import jakarta.el.BeanNameELResolver;
import jakarta.el.BeanNameResolver;
import jakarta.el.ExpressionFactory;
import jakarta.el.StandardELContext;
import jakarta.el.ValueExpression;
import jakarta.servlet.jsp.el.ELException;
import jakarta.servlet.jsp.el.ELParseException;
import jakarta.servlet.jsp.el.Expression;
import jakarta.servlet.jsp.el.ExpressionEvaluator;
import jakarta.servlet.jsp.el.FunctionMapper;
import jakarta.servlet.jsp.el.VariableResolver;
import java.lang.reflect.Method;

/** The evaluator of JSP 2.0, on today's expression language. */
final class Evaluator extends ExpressionEvaluator {
    private final ExpressionFactory factory = ExpressionFactory.newInstance();

    @Override
    public Expression parseExpression(String text, Class<?> type, FunctionMapper functions) throws ELException {
        jakarta.el.FunctionMapper mapper = new jakarta.el.FunctionMapper() {
            @Override
            public Method resolveFunction(String prefix, String name) {
                return functions == null ? null : functions.resolveFunction(prefix, name);
            }
        };
        ValueExpression parsed;
        try {
            parsed = factory.createValueExpression(
                    new StandardELContext(factory) {
                        @Override
                        public jakarta.el.FunctionMapper getFunctionMapper() {
                            return mapper;
                        }
                    },
                    text,
                    type);
        } catch (jakarta.el.ELException malformed) {
            throw new ELParseException(malformed.getMessage());
        }
        return new Expression() {
            @Override
            public Object evaluate(VariableResolver variables) throws ELException {
                StandardELContext context = new StandardELContext(factory);
                if (variables != null) context.addELResolver(new BeanNameELResolver(new Variables(variables)));
                try {
                    return parsed.getValue(context);
                } catch (jakarta.el.ELException failure) {
                    throw new ELException(failure.getMessage(), failure);
                }
            }
        };
    }

    @Override
    public Object evaluate(String text, Class<?> type, VariableResolver variables, FunctionMapper functions)
            throws ELException {
        return parseExpression(text, type, functions).evaluate(variables);
    }

    private static final class Variables extends BeanNameResolver {
        private final VariableResolver resolver;

        Variables(VariableResolver resolver) {
            this.resolver = resolver;
        }

        @Override
        public boolean isNameResolved(String name) {
            return true;
        }

        @Override
        public Object getBean(String name) {
            try {
                return resolver.resolveVariable(name);
            } catch (ELException failure) {
                throw new jakarta.el.ELException(failure);
            }
        }
    }
}
