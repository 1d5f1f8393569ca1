package serval.container;

import jakarta.servlet.DispatcherType;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterConfig;
import jakarta.servlet.FilterRegistration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import serval.text.Paths;

/** One filter: its registration, its configuration and its life cycle. */
public final class FilterHolder extends Holder<Filter> implements FilterRegistration.Dynamic, FilterConfig {
    private final List<String> urlPatterns = new ArrayList<>();
    private final List<String> servletNames = new ArrayList<>();
    Filter instance;

    FilterHolder(Application app, String name) {
        super(app, name, Filter.class);
    }

    void start() throws StartFailure {
        try {
            Filter filter = make();
            filter.init(this);
            instance = filter;
        } catch (Throwable failure) {
            throw new StartFailure("filter " + getName(), failure);
        }
    }

    void destroy() {
        if (instance == null) return;
        try {
            instance.destroy();
        } catch (Throwable failure) {
            app.log.error("filter " + getName() + " failed to stop", failure);
        }
        dispose(instance);
    }

    /** @param dispatchers one bit for each {@link DispatcherType}, by ordinal */
    void map(int dispatchers, boolean last, String[] patterns, String[] servlets) {
        Collections.addAll(urlPatterns, patterns);
        Collections.addAll(servletNames, servlets);
        app.filters.map(this, dispatchers, last, patterns, servlets);
    }

    private int checkedBits(EnumSet<DispatcherType> types, String[] targets) {
        app.context.checkConfigurable();
        if (targets == null || targets.length == 0) {
            throw new IllegalArgumentException("filter " + getName() + " is mapped to nothing");
        }
        if (types == null || types.isEmpty()) return 1 << DispatcherType.REQUEST.ordinal();
        int bits = 0;
        for (DispatcherType type : types) bits |= 1 << type.ordinal();
        return bits;
    }

    @Override
    public void addMappingForServletNames(EnumSet<DispatcherType> types, boolean last, String... names) {
        map(checkedBits(types, names), last, new String[0], names.clone());
    }

    @Override
    public void addMappingForUrlPatterns(EnumSet<DispatcherType> types, boolean last, String... patterns) {
        int bits = checkedBits(types, patterns);
        String[] decoded = new String[patterns.length];
        for (int i = 0; i < patterns.length; i++) {
            // A filter that silently matches nothing may be a guard.
            if (!"*".equals(patterns[i])) Paths.checkPatterns(patterns[i]);
            decoded[i] = Paths.decodePattern(patterns[i]);
        }
        map(bits, last, decoded, new String[0]);
    }

    @Override
    public Collection<String> getServletNameMappings() {
        return new ArrayList<>(servletNames);
    }

    @Override
    public Collection<String> getUrlPatternMappings() {
        return new ArrayList<>(urlPatterns);
    }

    @Override
    public String getFilterName() {
        return getName();
    }
}
