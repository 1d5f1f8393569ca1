package serval.container;

import jakarta.servlet.ServletContainerInitializer;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletException;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EventListener;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import serval.bridge.Log;
import serval.bridge.Node;
import serval.loader.AppLoader;
import serval.session.MemorySessions;
import serval.session.Sessions;
import serval.session.SharedSessions;

/** One generation of an app: its parts, and the order in which they start and stop. */
public final class Application {
    public final long generation;
    /** The app as the server has read it. The field names are those of {@code serval_webapp::WebApp}. */
    public final Node model;

    public final AppLoader loader;
    public final Log log;
    public final boolean dev;
    /** The app's own, which outlasts the generation. */
    public final File tempFolder;
    /** The container's, for this generation alone. */
    public final File scratchFolder;

    public final Context context;
    public final Components components = new Components(this);
    final String serverInfo;
    final Limits limits;
    final String sameSite;
    final boolean casualMultipart;
    final Resources resources;
    final Extensions extensions;
    final Listeners listeners = new Listeners(this);
    final Map<String, ServletHolder> servlets = new LinkedHashMap<>();
    final Mapper mapper;
    final Filters filters = new Filters(this);
    final ErrorPages errorPages;
    final Security security;
    /** Whether sessions are in a store, which only requests that need their session may wait for. */
    final boolean sharesSessions;

    final Sessions sessions;
    final SessionSettings sessionSettings;
    /** Asynchronous requests and upgraded connections. */
    final Set<Events> longLived = ConcurrentHashMap.newKeySet();

    final Set<Thread> threads = ConcurrentHashMap.newKeySet();
    /** The early servlets that have failed to start. */
    final List<String> failedServlets = new ArrayList<>();
    /** The names of those that may; absent if any may. */
    private final Node servletsThatMayFail;

    private final List<AutoCloseable> closedAtStop = new ArrayList<>();
    private volatile boolean stopping;

    Application(long generation, long classPath, Node plan) {
        this.generation = generation;
        model = plan.get("app");
        dev = plan.flag("dev");
        serverInfo = plan.text("server_info");
        log = new Log(plan.text("name"));
        ClassLoader common = Application.class.getClassLoader().getParent();
        loader = new AppLoader(plan.text("loader_name"), classPath, plan.flag("delegate"), common);
        tempFolder = new File(plan.text("temp_folder"));
        scratchFolder = new File(plan.text("scratch_folder"));
        servletsThatMayFail = plan.get("servlets_that_may_fail");
        limits = new Limits(plan.get("limits"), model.get("context"));
        Node descriptor = model.get("descriptor");
        sameSite = model.get("context").text("same_site_cookies");
        casualMultipart = model.get("context").flag("casual_multipart");
        resources = new Resources(plan.texts("document_roots"));
        extensions = new Extensions(this);
        context = new Context(this, plan.text("context_path"), descriptor);
        mapper = new Mapper(resources, descriptor.texts("welcome_files"));
        errorPages = new ErrorPages(this, descriptor.items("error_pages"));
        security = new Security(this, descriptor.get("security"));
        sharesSessions = plan.flag("shares_sessions");
        sessions = sharesSessions
                ? SharedSessions.of(context, generation, limits.sessions, plan.text("name"), log)
                : new MemorySessions(context, generation, limits.sessions, log);
        sessionSettings = new SessionSettings(context, descriptor.get("session"), model.get("context"));
    }

    /** Has {@code resource} closed when the app stops, after its listeners and in reverse order. */
    public void closeAtStop(AutoCloseable resource) {
        synchronized (closedAtStop) {
            closedAtStop.add(resource);
        }
    }

    void start() throws ServletException {
        Node descriptor = model.get("descriptor");
        context.setAttribute(ServletContext.TEMPDIR, tempFolder);
        if (model.get("ordered_libs").isPresent()) {
            context.setAttribute(ServletContext.ORDERED_LIBS, List.of(model.texts("ordered_libs")));
        }
        if (model.get("context").flag("cross_context")) {
            log.warn("crossContext is not supported: getContext gives null for other apps");
        }
        declareServlets(descriptor);
        filters.declare(descriptor, model.get("context").items("valves"));
        extensions.install();
        for (Node initializer : model.items("initializers")) initialize(initializer);
        for (String name : descriptor.texts("listeners")) {
            try {
                listeners.addDeclared(components.create(components.load(name, EventListener.class)));
            } catch (ServletException | RuntimeException | LinkageError failure) {
                throw new StartFailure("listener " + name, failure);
            }
        }
        listeners.start();
        context.seal();
        for (ServletHolder servlet : servlets.values()) servlet.prepare();
        filters.start();
        startServlets();
        if (stopping) throw new StartFailure("the app was stopped while it was starting");
        sessions.start();
    }

    private void declareServlets(Node descriptor) {
        for (Node declaration : descriptor.items("servlets")) {
            ServletHolder servlet = new ServletHolder(this, declaration.text("name"));
            servlet.declare(declaration);
            servlets.put(servlet.getName(), servlet);
        }
        supply("default", Components.DEFAULT_SERVLET, "/");
        supply("jsp", Components.JSP_SERVLET, "*.jsp", "*.jspx");
        // By default Jasper looks at a page's source only every few seconds.
        if (dev) servlets.get("jsp").setInitParameter("modificationTestInterval", "0");
        for (Node group : descriptor.get("jsp").items("property_groups")) {
            for (String pattern : group.texts("url_patterns")) mapper.addReplaceable(pattern, servlets.get("jsp"));
        }
        for (Node mapping : descriptor.items("servlet_mappings")) {
            // As on Tomcat, an app that maps the default servlet itself has static files only where it says.
            if (mapping.text("servlet").equals("default")) mapper.addReplaceable("/", ServletHolder.absent(this));
        }
        for (Node mapping : descriptor.items("servlet_mappings")) {
            mapper.add(mapping.text("url_pattern"), servlets.get(mapping.text("servlet")));
        }
    }

    /** Adds a servlet that every app has, and that any app may replace. */
    private void supply(String name, String className, String... patterns) {
        ServletHolder servlet = servlets.get(name);
        if (servlet == null) {
            servlets.put(name, servlet = new ServletHolder(this, name));
            servlet.replaceable = true;
        }
        if (servlet.className == null) servlet.className = className;
        for (String pattern : patterns) mapper.addReplaceable(pattern, servlet);
    }

    /** Whether {@code context.xml} keeps an initializer that is not the app's own from running. */
    boolean skipsInitializer(String className) {
        String skipped = model.get("context").text("skipped_initializers");
        return skipped != null && Pattern.compile(skipped).matcher(className).find();
    }

    private void initialize(Node initializer) throws StartFailure {
        String name = initializer.text("class");
        if (initializer.flag("is_shared") && skipsInitializer(name)) return;
        Set<Class<?>> handled = new LinkedHashSet<>();
        for (String type : initializer.texts("handled_classes")) {
            try {
                handled.add(Class.forName(type, false, loader));
            } catch (ClassNotFoundException | LinkageError unusable) {
                // Libraries carry classes for optional dependencies.
                log.debug(name + " is not given " + type + ": " + unusable);
            }
        }
        try {
            Components.construct(components.load(name, ServletContainerInitializer.class))
                    .onStartup(handled.isEmpty() ? null : handled, context);
        } catch (ServletException | RuntimeException | LinkageError failure) {
            throw new StartFailure("initializer " + name, failure);
        }
    }

    /**
     * A servlet that cannot start leaves the rest of the app running, but such a version does not replace a sound one.
     */
    private void startServlets() throws StartFailure {
        List<ServletHolder> early = new ArrayList<>();
        for (ServletHolder servlet : servlets.values()) {
            int place = early.size();
            while (place > 0 && early.get(place - 1).loadOnStartup > servlet.loadOnStartup) place--;
            if (servlet.loadOnStartup >= 0 && servlet.enabled) early.add(place, servlet);
        }
        for (ServletHolder servlet : early) {
            try {
                if (!stopping) servlet.instance();
            } catch (ServletException | RuntimeException | LinkageError failure) {
                if (!mayFail(servlet)) throw new StartFailure("servlet " + servlet.getName(), failure);
                failedServlets.add(servlet.getName());
                log.error("servlet " + servlet.getName() + " failed to start", failure);
            }
        }
    }

    private boolean mayFail(ServletHolder servlet) {
        if (model.get("context").flag("needs_every_servlet")) return false;
        for (Node name : servletsThatMayFail.items()) {
            if (name.text().equals(servlet.getName())) return true;
        }
        return !servletsThatMayFail.isPresent();
    }

    void windDown() {
        stopping = true;
        for (Events events : longLived) events.signal(Events.STOP);
    }

    void stopServlets() {
        stopping = true;
        List<ServletHolder> reversed = Arrays.asList(servlets.values().toArray(new ServletHolder[0]));
        Collections.reverse(reversed);
        for (ServletHolder servlet : reversed) servlet.destroy();
        filters.stop();
    }

    /** Comes after the servlets and the sessions have stopped. */
    void stop() {
        listeners.stop();
        synchronized (closedAtStop) {
            while (!closedAtStop.isEmpty()) {
                try {
                    closedAtStop.remove(closedAtStop.size() - 1).close();
                } catch (Throwable failure) {
                    log.error("a resource failed to close", failure);
                }
            }
        }
        try {
            loader.closeLogHandlers();
        } catch (Throwable failure) {
            log.error("a log handler failed to close", failure);
        }
    }

    /** Runs even if the app's own code hangs in {@link #stop}. */
    void retire() {
        try {
            loader.close();
        } catch (IOException failure) {
            log.error("cannot close the app's jars", failure);
        }
    }
}
