package serval.container;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterRegistration;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.Servlet;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRegistration;
import jakarta.servlet.SessionCookieConfig;
import jakarta.servlet.SessionTrackingMode;
import jakarta.servlet.descriptor.JspConfigDescriptor;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.InputStream;
import java.net.MalformedURLException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Enumeration;
import java.util.EventListener;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import serval.bridge.Native;
import serval.bridge.Node;
import serval.text.Paths;

/** An app's view of its container. */
public final class Context implements ServletContext {
    private final Application app;
    private final String path;
    private final String encodedPath;
    private final Node descriptor;
    private final Map<String, String> parameters;
    private final Map<String, Object> attributes = new ConcurrentHashMap<>();
    private String requestEncoding;
    private String responseEncoding;
    private JspConfigDescriptor jspConfig;
    private volatile boolean sealed;
    /** Set while a listener runs that was added by code and not declared. */
    boolean restricted;

    Context(Application app, String path, Node descriptor) {
        this.app = app;
        this.path = path;
        this.descriptor = descriptor;
        encodedPath = Paths.encode(path);
        parameters = descriptor.table("context_parameters");
        requestEncoding = descriptor.text("request_encoding", "UTF-8");
        responseEncoding = descriptor.text("response_encoding", "UTF-8");
    }

    /** Ends the time in which the app may configure itself. */
    void seal() {
        sealed = true;
    }

    void checkConfigurable() {
        if (sealed) throw new IllegalStateException("the app has already been initialized");
        if (restricted) {
            throw new UnsupportedOperationException(
                    "only a declared listener may configure the app, not one that was added by code");
        }
    }

    public void setJspConfigDescriptor(JspConfigDescriptor config) {
        jspConfig = config;
    }

    String encodingFor(Locale locale) {
        Map<String, Node> encodings = descriptor.get("locale_encodings").fields();
        if (encodings.isEmpty()) return null;
        for (String key : new String[] {
            locale.toString(),
            locale.toLanguageTag(),
            locale.getLanguage() + "_" + locale.getCountry(),
            locale.getLanguage()
        }) {
            if (encodings.containsKey(key)) return encodings.get(key).text();
        }
        return null;
    }

    @Override
    public String getContextPath() {
        return encodedPath;
    }

    /** Apps are kept apart: only the app's own paths give a context. */
    @Override
    public ServletContext getContext(String uri) {
        if (uri == null) return null;
        return (path.isEmpty() ? uri.equals("/") : Paths.isWithin(uri, path, path.length()) || uri.equals(encodedPath))
                ? this
                : null;
    }

    @Override
    public int getMajorVersion() {
        return 6;
    }

    @Override
    public int getMinorVersion() {
        return 1;
    }

    @Override
    public int getEffectiveMajorVersion() {
        return (int) descriptor.get("version").number("major", 0);
    }

    @Override
    public int getEffectiveMinorVersion() {
        return (int) descriptor.get("version").number("minor", 0);
    }

    @Override
    public String getMimeType(String file) {
        String extension = file == null ? null : Paths.extension(file);
        if (extension == null) return null;
        Node declared = descriptor.get("mime_mappings").fields().get(extension.toLowerCase(Locale.ROOT));
        return declared != null ? declared.text() : Native.mediaType(extension);
    }

    @Override
    public Set<String> getResourcePaths(String folder) {
        if (folder != null && !folder.startsWith("/")) {
            throw new IllegalArgumentException("the path " + folder + " does not start with a slash");
        }
        return folder == null ? null : app.resources.list(folder);
    }

    @Override
    public URL getResource(String name) throws MalformedURLException {
        // Apps leave out the first slash, since Tomcat lets them.
        if (name == null) throw new MalformedURLException("no path was given");
        File file = app.extensions.resource(name);
        return file == null ? null : file.toURI().toURL();
    }

    @Override
    public InputStream getResourceAsStream(String name) {
        File file = name == null ? null : app.extensions.resource(name);
        try {
            return file == null ? null : new FileInputStream(file);
        } catch (FileNotFoundException unreadable) {
            return null;
        }
    }

    @Override
    public String getRealPath(String name) {
        return name == null ? null : app.resources.realPath(name);
    }

    @Override
    public RequestDispatcher getRequestDispatcher(String target) {
        if (target != null && !target.startsWith("/")) {
            throw new IllegalArgumentException("the path " + target + " does not start with a slash");
        }
        return target == null ? null : Dispatcher.to(app, target);
    }

    @Override
    public RequestDispatcher getNamedDispatcher(String name) {
        ServletHolder servlet = app.servlets.get(name);
        return servlet == null ? null : Dispatcher.named(app, servlet);
    }

    @Override
    public void log(String message) {
        app.log.info(String.valueOf(message));
    }

    @Override
    public void log(String message, Throwable cause) {
        app.log.error(String.valueOf(message), cause);
    }

    @Override
    public String getServerInfo() {
        return app.serverInfo;
    }

    @Override
    public String getInitParameter(String name) {
        return parameters.get(Objects.requireNonNull(name, "name"));
    }

    @Override
    public Enumeration<String> getInitParameterNames() {
        return Collections.enumeration(new ArrayList<>(parameters.keySet()));
    }

    @Override
    public boolean setInitParameter(String name, String value) {
        checkConfigurable();
        return parameters.putIfAbsent(Objects.requireNonNull(name, "name"), value) == null;
    }

    @Override
    public Object getAttribute(String name) {
        Object value = attributes.get(app.extensions.attributeName(name));
        return value == null && name.equals(Extensions.WEB_SOCKETS) ? app.extensions.webSockets() : value;
    }

    @Override
    public Enumeration<String> getAttributeNames() {
        return Collections.enumeration(new ArrayList<>(attributes.keySet()));
    }

    @Override
    public void setAttribute(String given, Object value) {
        String name = app.extensions.attributeName(given);
        app.listeners.contextAttributeChanged(
                name, value == null ? attributes.remove(name) : attributes.put(name, value), value);
    }

    @Override
    public void removeAttribute(String name) {
        setAttribute(name, null);
    }

    @Override
    public String getServletContextName() {
        return descriptor.text("display_name");
    }

    @Override
    public ServletRegistration.Dynamic addServlet(String name, String className) {
        return addServlet(name, className, null, null);
    }

    @Override
    public ServletRegistration.Dynamic addServlet(String name, Servlet servlet) {
        return addServlet(name, servlet.getClass().getName(), servlet.getClass(), servlet);
    }

    @Override
    public ServletRegistration.Dynamic addServlet(String name, Class<? extends Servlet> type) {
        return addServlet(name, type.getName(), type, null);
    }

    @Override
    public ServletRegistration.Dynamic addJspFile(String name, String file) {
        if (file == null || file.isEmpty()) throw new IllegalArgumentException("no JSP file was given");
        ServletHolder servlet = addServlet(name, Components.JSP_SERVLET, null, null);
        if (servlet != null) servlet.setInitParameter("jspFile", file);
        return servlet;
    }

    private ServletHolder addServlet(String name, String className, Class<? extends Servlet> type, Servlet instance) {
        checkRegistration(name);
        ServletHolder servlet = app.servlets.get(name);
        if (servlet == null) app.servlets.put(name, servlet = new ServletHolder(app, name));
        return servlet.complete(className, type, instance) ? servlet : null;
    }

    private void checkRegistration(String name) {
        checkConfigurable();
        if (name == null || name.isEmpty()) throw new IllegalArgumentException("a servlet or filter needs a name");
    }

    @Override
    public <T extends Servlet> T createServlet(Class<T> type) throws ServletException {
        return app.components.createServlet(type);
    }

    @Override
    public ServletRegistration getServletRegistration(String name) {
        return app.servlets.get(name);
    }

    @Override
    public Map<String, ? extends ServletRegistration> getServletRegistrations() {
        return new LinkedHashMap<>(app.servlets);
    }

    @Override
    public FilterRegistration.Dynamic addFilter(String name, String className) {
        return addFilter(name, className, null, null);
    }

    @Override
    public FilterRegistration.Dynamic addFilter(String name, Filter filter) {
        return addFilter(name, filter.getClass().getName(), filter.getClass(), filter);
    }

    @Override
    public FilterRegistration.Dynamic addFilter(String name, Class<? extends Filter> type) {
        return addFilter(name, type.getName(), type, null);
    }

    private FilterHolder addFilter(String name, String className, Class<? extends Filter> type, Filter instance) {
        checkRegistration(name);
        FilterHolder filter = app.filters.named(name);
        return filter.complete(className, type, instance) ? filter : null;
    }

    @Override
    public <T extends Filter> T createFilter(Class<T> type) throws ServletException {
        return app.components.create(type);
    }

    @Override
    public FilterRegistration getFilterRegistration(String name) {
        return app.filters.byName.get(name);
    }

    @Override
    public Map<String, ? extends FilterRegistration> getFilterRegistrations() {
        return new LinkedHashMap<>(app.filters.byName);
    }

    @Override
    public SessionCookieConfig getSessionCookieConfig() {
        return app.sessionSettings;
    }

    @Override
    public void setSessionTrackingModes(Set<SessionTrackingMode> modes) {
        checkConfigurable();
        app.sessionSettings.setModes(modes);
    }

    @Override
    public Set<SessionTrackingMode> getDefaultSessionTrackingModes() {
        return EnumSet.of(SessionTrackingMode.COOKIE, SessionTrackingMode.URL);
    }

    @Override
    public Set<SessionTrackingMode> getEffectiveSessionTrackingModes() {
        return app.sessionSettings.modes();
    }

    @Override
    public void addListener(String className) {
        checkConfigurable();
        try {
            addListener(app.components.load(className, EventListener.class));
        } catch (ServletException unusable) {
            throw new IllegalArgumentException(unusable.getMessage(), unusable);
        }
    }

    @Override
    public void addListener(Class<? extends EventListener> type) {
        checkConfigurable();
        try {
            addListener(createListener(type));
        } catch (ServletException unusable) {
            throw new IllegalArgumentException(unusable.getMessage(), unusable);
        }
    }

    @Override
    public <T extends EventListener> void addListener(T listener) {
        checkConfigurable();
        app.listeners.add(listener);
    }

    @Override
    public <T extends EventListener> T createListener(Class<T> type) throws ServletException {
        Listeners.checkKind(type);
        return app.components.create(type);
    }

    @Override
    public JspConfigDescriptor getJspConfigDescriptor() {
        return jspConfig;
    }

    @Override
    public ClassLoader getClassLoader() {
        return app.loader;
    }

    @Override
    public void declareRoles(String... roles) {
        checkConfigurable();
        for (String role : roles) {
            if (role == null || role.isEmpty()) throw new IllegalArgumentException("a role needs a name");
            app.security.roles.add(role);
        }
    }

    @Override
    public String getVirtualServerName() {
        return "localhost";
    }

    @Override
    public int getSessionTimeout() {
        return app.sessionSettings.timeoutMinutes;
    }

    @Override
    public void setSessionTimeout(int minutes) {
        checkConfigurable();
        app.sessionSettings.timeoutMinutes = minutes;
    }

    @Override
    public String getRequestCharacterEncoding() {
        return requestEncoding;
    }

    @Override
    public void setRequestCharacterEncoding(String encoding) {
        checkConfigurable();
        requestEncoding = encoding;
    }

    @Override
    public String getResponseCharacterEncoding() {
        return responseEncoding;
    }

    @Override
    public void setResponseCharacterEncoding(String encoding) {
        checkConfigurable();
        responseEncoding = encoding;
    }
}
