package serval.container;

import jakarta.annotation.security.DeclareRoles;
import jakarta.annotation.security.RunAs;
import jakarta.servlet.MultipartConfigElement;
import jakarta.servlet.Servlet;
import jakarta.servlet.ServletConfig;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRegistration;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import jakarta.servlet.ServletSecurityElement;
import jakarta.servlet.SingleThreadModel;
import jakarta.servlet.UnavailableException;
import jakarta.servlet.annotation.MultipartConfig;
import jakarta.servlet.annotation.ServletSecurity;
import java.io.IOException;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import serval.bridge.Node;
import serval.container.ServletConstraints.Source;
import serval.text.Paths;

/** One servlet: its registration, its configuration and its life cycle. */
public final class ServletHolder extends Holder<Servlet> implements ServletRegistration.Dynamic, ServletConfig {
    /** For a servlet that cannot tell how long it will be unavailable. */
    private static final int DEFAULT_PAUSE_SECONDS = 60;

    int loadOnStartup = -1;
    boolean enabled = true;
    MultipartConfigElement multipart;
    Map<String, String> roleLinks = Collections.emptyMap();
    private boolean declared;
    private String runAs;
    private final ServletConstraints constraints = new ServletConstraints();
    private Throwable loadFailure;
    private volatile Servlet instance;
    private volatile long unavailableUntil;
    /** Out of service for good. The last of its calls then destroys it. */
    private volatile boolean retired;

    private final AtomicInteger calls = new AtomicInteger();
    private final AtomicInteger destroyed = new AtomicInteger();

    ServletHolder(Application app, String name) {
        super(app, name, Servlet.class);
    }

    /** Stands for no servlet at all, and answers 404. */
    static ServletHolder absent(Application app) {
        ServletHolder absent = new ServletHolder(app, "");
        absent.enabled = false;
        absent.retired = true;
        return absent;
    }

    boolean isAbsent() {
        return getName().isEmpty();
    }

    @Override
    void declare(Node declaration) {
        super.declare(declaration);
        declared = true;
        if (declaration.text("jsp_file") != null) {
            className = Components.JSP_SERVLET;
            presetParameters(Map.of("jspFile", declaration.text("jsp_file")));
        }
        loadOnStartup = (int) declaration.number("load_on_startup", -1);
        enabled = !"false".equals(declaration.text("enabled"));
        runAs = declaration.text("run_as");
        roleLinks = declaration.table("role_links");
        Node config = declaration.get("multipart");
        if (config.isPresent()) {
            multipart = new MultipartConfigElement(
                    config.text("location"),
                    config.number("max_file_size", -1),
                    config.number("max_request_size", -1),
                    (int) config.number("file_size_threshold", 0));
        }
    }

    /**
     * Reads the annotations. A class that cannot be loaded takes the servlet out of service, as its constraints are
     * unknown.
     */
    void prepare() {
        retired = !enabled;
        if (Components.JSP_SERVLET.equals(className) || Components.DEFAULT_SERVLET.equals(className)) {
            applySecurity();
            return;
        }
        try {
            boolean isConstrained = false;
            for (Class<?> each = type(); each != null; each = each.getSuperclass()) {
                if (!Components.mayBeAnnotated(each)) continue;
                if (each == type()) readOwnAnnotations(each);
                isConstrained = isConstrained || readConstraints(each);
            }
        } catch (ServletException | LinkageError failure) {
            loadFailure = failure;
            if (enabled) app.log.error("servlet " + getName() + " cannot be loaded", failure);
        }
        applySecurity();
    }

    /** A complete descriptor speaks only for the servlets that it declares. */
    private boolean isOverruled(Class<?> type) {
        return declared && !app.components.readsAnnotations(type);
    }

    /** Returns whether the class has any, and so hides those of its superclasses. */
    private boolean readConstraints(Class<?> type) {
        ServletSecurity annotation = type.getDeclaredAnnotation(ServletSecurity.class);
        if (annotation != null && !isOverruled(type)) constraints.annotate(new ServletSecurityElement(annotation));
        return annotation != null;
    }

    private void readOwnAnnotations(Class<?> type) {
        DeclareRoles roles = type.getDeclaredAnnotation(DeclareRoles.class);
        if (roles != null && declared && !isOverruled(type)) Collections.addAll(app.security.roles, roles.value());
        MultipartConfig config = type.getDeclaredAnnotation(MultipartConfig.class);
        if (config != null && multipart == null) multipart = new MultipartConfigElement(config);
        RunAs role = type.getDeclaredAnnotation(RunAs.class);
        if (role != null && runAs == null) runAs = role.value();
    }

    private void applySecurity() {
        if (constraints.isEmpty()) return;
        boolean isObject = given != null && !app.components.hasCreated(given);
        Source source = isObject ? Source.OBJECT : declared ? Source.DESCRIPTOR : Source.CODE;
        constraints.applyTo(app.security, getMappings(), source);
    }

    void service(ServletRequest request, ServletResponse response) throws ServletException, IOException {
        calls.incrementAndGet();
        try {
            checkAvailable();
            call(request, response);
        } finally {
            if (calls.decrementAndGet() == 0 && retired && calls.get() == 0) destroy();
        }
    }

    private void call(ServletRequest request, ServletResponse response) throws ServletException, IOException {
        Servlet servlet = instance;
        if (servlet == null) servlet = instance();
        try {
            if (app.extensions.isJavax && servlet instanceof SingleThreadModel) {
                synchronized (this) {
                    servlet.service(request, response);
                }
            } else {
                servlet.service(request, response);
            }
        } catch (UnavailableException unavailable) {
            // One that came out of a dispatch concerns that servlet, not this one.
            if (!(unavailable instanceof OutOfService)) throw takeOutOfService(unavailable);
            throw unavailable;
        }
    }

    synchronized Servlet instance() throws ServletException {
        if (instance != null) return instance;
        checkAvailable();
        if (loadFailure != null) throw new ServletException("servlet " + getName() + " cannot be loaded", loadFailure);
        Servlet servlet = make();
        try {
            servlet.init(this);
        } catch (UnavailableException unavailable) {
            throw takeOutOfService(unavailable);
        }
        return instance = servlet;
    }

    private UnavailableException takeOutOfService(UnavailableException cause) {
        int seconds = cause.getUnavailableSeconds() > 0 ? cause.getUnavailableSeconds() : DEFAULT_PAUSE_SECONDS;
        if (cause.isPermanent()) retired = true;
        else unavailableUntil = System.currentTimeMillis() + seconds * 1000L;
        app.log.warn("servlet " + getName() + " is unavailable "
                + (cause.isPermanent() ? "for good" : "for " + seconds + " s") + ": " + cause.getMessage());
        return cause.isPermanent() ? new OutOfService(getName()) : new OutOfService(getName(), seconds);
    }

    void checkAvailable() throws UnavailableException {
        if (retired) throw new OutOfService(getName());
        if (unavailableUntil == 0) return;
        long left = unavailableUntil - System.currentTimeMillis();
        if (left > 0) throw new OutOfService(getName(), (int) ((left + 999) / 1000));
        unavailableUntil = 0;
    }

    void destroy() {
        retired = true;
        Servlet servlet = instance;
        if (servlet == null || destroyed.getAndIncrement() > 0) return;
        try {
            servlet.destroy();
        } catch (Throwable failure) {
            app.log.error("servlet " + getName() + " failed to stop", failure);
        }
        dispose(servlet);
    }

    @Override
    public Set<String> addMapping(String... patterns) {
        app.context.checkConfigurable();
        Paths.checkPatterns(patterns);
        Set<String> taken = new LinkedHashSet<>();
        for (String pattern : patterns) {
            if (pattern.isEmpty() && isOfVersion22()) {
                throw new IllegalArgumentException("the empty URL pattern needs a web.xml of a version after 2.2");
            }
            if (app.mapper.isTakenFrom(Paths.decodePattern(pattern), this)) taken.add(pattern);
        }
        for (int i = 0; taken.isEmpty() && i < patterns.length; i++) {
            String pattern = Paths.decodePattern(patterns[i]);
            if (!getMappings().contains(pattern)) constraints.addPattern(pattern);
            app.mapper.add(pattern, this);
        }
        return taken;
    }

    /** Under such a descriptor, Tomcat reads the empty pattern as the default one. */
    private boolean isOfVersion22() {
        return app.context.getEffectiveMajorVersion() == 2 && app.context.getEffectiveMinorVersion() == 2;
    }

    @Override
    public Collection<String> getMappings() {
        return app.mapper.patternsOf(this);
    }

    @Override
    public String getRunAsRole() {
        return runAs;
    }

    @Override
    public void setRunAsRole(String role) {
        app.context.checkConfigurable();
        runAs = required(role);
    }

    @Override
    public void setLoadOnStartup(int order) {
        app.context.checkConfigurable();
        loadOnStartup = order;
    }

    @Override
    public Set<String> setServletSecurity(ServletSecurityElement element) {
        app.context.checkConfigurable();
        constraints.set(required(element), getMappings());
        Set<String> declared = new LinkedHashSet<>(getMappings());
        declared.retainAll(app.security.declaredPatterns);
        return declared;
    }

    @Override
    public void setMultipartConfig(MultipartConfigElement config) {
        app.context.checkConfigurable();
        multipart = required(config);
    }

    private static <V> V required(V value) {
        if (value == null) throw new IllegalArgumentException("null is not allowed here");
        return value;
    }

    @Override
    public String getServletName() {
        return getName();
    }

    private static final class OutOfService extends UnavailableException {
        private static final long serialVersionUID = 1;

        OutOfService(String servlet) {
            super("Servlet " + servlet + " is not available.");
        }

        OutOfService(String servlet, int seconds) {
            super("Servlet " + servlet + " is not available at present.", seconds);
        }
    }
}
