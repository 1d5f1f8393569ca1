package serval.shared.java;

import java.util.Hashtable;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.NoInitialContextException;
import javax.naming.spi.InitialContextFactory;
import javax.naming.spi.ObjectFactory;
import serval.shared.NamingScope;

/** Leads JNDI to the names of the app that the thread works for. JNDI prescribes the name of this class. */
public final class javaURLContextFactory implements ObjectFactory, InitialContextFactory {
    public javaURLContextFactory() {}

    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        for (ClassLoader loader = Thread.currentThread().getContextClassLoader();
                loader != null;
                loader = loader.getParent()) {
            if (!(loader instanceof NamingScope scope)) continue;
            Context root = (Context) scope.namingContext();
            if (environment != null) {
                for (var entry : environment.entrySet()) {
                    root.addToEnvironment(entry.getKey().toString(), entry.getValue());
                }
            }
            return root;
        }
        throw new NoInitialContextException("the context class loader of the thread "
                + Thread.currentThread().getName() + " belongs to no app");
    }

    @Override
    public Object getObjectInstance(Object url, Name name, Context parent, Hashtable<?, ?> environment)
            throws NamingException {
        if (url == null) return getInitialContext(environment);
        return url instanceof String text ? getInitialContext(environment).lookup(text) : null;
    }
}
