package serval.container;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import java.util.List;

/** The rest of the way through some filters to a servlet. */
class Chain implements FilterChain {
    private final List<FilterHolder> filters;
    private final ServletHolder servlet;
    /** Null for a request that is not the container's own. */
    private final Exchange exchange;

    private int next;

    Chain(List<FilterHolder> filters, ServletHolder servlet, Exchange exchange) {
        this.filters = filters;
        this.servlet = servlet;
        this.exchange = exchange;
    }

    @Override
    public final void doFilter(ServletRequest request, ServletResponse response) throws IOException, ServletException {
        if (next == filters.size()) {
            arrive(request, response);
            return;
        }
        FilterHolder filter = filters.get(next++);
        Holder<?> outer = enter(filter);
        try {
            filter.instance.doFilter(request, response, this);
        } finally {
            // A filter may go down the chain more than once.
            next--;
            leave(outer);
        }
    }

    void arrive(ServletRequest request, ServletResponse response) throws IOException, ServletException {
        if (exchange != null && exchange.app.extensions.takesHandshake(exchange, request, response)) return;
        Holder<?> outer = enter(servlet);
        try {
            servlet.service(request, response);
        } finally {
            leave(outer);
        }
    }

    private Holder<?> enter(Holder<?> holder) {
        if (exchange == null) return null;
        Holder<?> outer = exchange.asyncObstacle;
        if (outer == null && !holder.asyncSupported) exchange.asyncObstacle = holder;
        return outer;
    }

    private void leave(Holder<?> outer) {
        if (exchange != null) exchange.asyncObstacle = outer;
    }
}
