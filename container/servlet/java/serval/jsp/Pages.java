package serval.jsp;

import jakarta.servlet.ServletException;
import jakarta.servlet.jsp.JspFactory;
import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.util.List;
import org.apache.jasper.compiler.TldCache;
import org.apache.jasper.runtime.JspFactoryImpl;
import org.apache.jasper.servlet.TldScanner;
import org.apache.tomcat.InstanceManager;
import org.apache.tomcat.util.descriptor.tld.TldResourcePath;
import org.xml.sax.SAXException;
import serval.bridge.Node;
import serval.container.Application;

/**
 * Prepares an app for Jasper, which compiles and runs its JSP pages. An app with neither pages nor listeners in its tag
 * libraries loads none of this.
 */
public final class Pages {
    private static final String TLD_CACHE = TldCache.SERVLET_CONTEXT_ATTRIBUTE_NAME;

    private Pages() {}

    /** For an app that is starting: its tag libraries may still add listeners. */
    public static void install(Application app) throws ServletException {
        for (String listener : prepare(app)) app.context.addListener(listener);
    }

    /** Returns the listeners that the tag libraries declare, or none if the app has been prepared before. */
    static List<String> prepare(Application app) throws ServletException {
        synchronized (JspFactory.class) {
            if (JspFactory.getDefaultFactory() == null) JspFactory.setDefaultFactory(new JspFactoryImpl());
        }
        if (app.context.getAttribute(TLD_CACHE) != null) return List.of();
        app.context.setJspConfigDescriptor(
                JspSettings.of(app.model.get("descriptor").get("jsp")));
        app.context.setAttribute(InstanceManager.class.getName(), new ManagedInstances(app));
        TldScanner scanner = new KnownLibraries(app);
        try {
            scanner.scan();
        } catch (IOException | SAXException unreadable) {
            throw new ServletException("cannot read the app's tag libraries", unreadable);
        }
        app.context.setAttribute(
                TLD_CACHE,
                new TldCache(
                        app.context, scanner.getUriTldResourcePathMap(), scanner.getTldResourcePathTaglibXmlMap()));
        return scanner.getListeners();
    }

    /** Opens no jar in search of descriptors: the server has already found them. */
    private static final class KnownLibraries extends TldScanner {
        private final Application app;

        KnownLibraries(Application app) {
            super(app.context, true, false, true);
            this.app = app;
        }

        @Override
        public void scanJars() {
            for (Node library : app.model.items("tag_libraries")) {
                File place = new File(library.items().get(0).text());
                String entry = library.items().get(1).text();
                try {
                    boolean isFolder = place.isDirectory();
                    URL url =
                            (isFolder ? new File(place, entry) : place).toURI().toURL();
                    parseTld(new TldResourcePath(url, null, isFolder ? null : entry));
                } catch (IOException | SAXException unreadable) {
                    app.log.warn("the tag library " + entry + " in " + place.getName() + " is left out: " + unreadable);
                }
            }
        }
    }
}
