package serval.shared;

/**
 * A class loader with names of its own. JNDI reaches them through the context loader, so nothing global holds an app.
 */
public interface NamingScope {
    /**
     * A new {@code javax.naming.Context} at the root. The type is left out, so that an app without JNDI loads none of
     * it.
     */
    Object namingContext();
}
