package serval.filters;

import jakarta.servlet.FilterConfig;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpFilter;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import serval.text.HeaderValues;

/** A filter that stands in for one of Tomcat's. A setting that it does not understand keeps the app from starting. */
@SuppressWarnings("serial") // The API makes filters serializable, but no container serializes them.
abstract class ConfiguredFilter extends HttpFilter {
    private final Set<String> known = new TreeSet<>();

    /** Reads every setting that the filter understands. */
    void configure() throws ServletException {}

    @Override
    public final void init(FilterConfig config) throws ServletException {
        super.init(config);
        configure();
        for (String name : Collections.list(getInitParameterNames())) {
            if (!known.contains(name)) {
                throw new ServletException("the setting " + name + " is not supported; expected one of " + known);
            }
        }
    }

    final String text(String name, String fallback) {
        known.add(name);
        String value = getInitParameter(name);
        return value == null ? fallback : value.trim();
    }

    final boolean flag(String name, boolean fallback) throws ServletException {
        String value = text(name, Boolean.toString(fallback));
        if (!value.equalsIgnoreCase("true") && !value.equalsIgnoreCase("false")) throw invalid(name, "true or false");
        return Boolean.parseBoolean(value);
    }

    final int number(String name, int fallback) throws ServletException {
        try {
            return Integer.parseInt(text(name, Integer.toString(fallback)));
        } catch (NumberFormatException malformed) {
            throw invalid(name, "a whole number");
        }
    }

    final List<String> list(String name, String fallback) {
        return new ArrayList<>(HeaderValues.split(text(name, fallback), ','));
    }

    final ServletException invalid(String name, String expected) {
        return new ServletException("the setting " + name + " is " + getInitParameter(name) + "; expected " + expected);
    }
}
