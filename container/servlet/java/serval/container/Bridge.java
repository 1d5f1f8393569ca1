package serval.container;

import java.io.IOException;
import serval.bridge.Node;
import serval.develop.Compiler;

/** The calls that the server makes. From {@link #noteThread} on, they run on a thread of the generation. */
public final class Bridge {
    static {
        // JNDI finds its providers by these. Set here, they belong to the server and not to an app.
        System.getProperties().putIfAbsent("java.naming.factory.initial", "serval.shared.java.javaURLContextFactory");
        String others = System.getProperty("java.naming.factory.url.pkgs");
        System.setProperty(
                "java.naming.factory.url.pkgs", others == null ? "serval.shared" : "serval.shared:" + others);
    }

    private Bridge() {}

    static Object create(long generation, long classPath, byte[] plan) {
        return new Application(generation, classPath, Node.decode(plan));
    }

    static Object loaderOf(Object app) {
        return ((Application) app).loader;
    }

    static String property(String name) {
        return name.isEmpty() ? null : System.getProperty(name);
    }

    static String compile(String sources, String classPath, String outputs) throws IOException {
        return Compiler.compile(sources, classPath, outputs);
    }

    static void noteThread(Object app, boolean begins) {
        if (begins) enter(app).threads.add(Thread.currentThread());
        else enter(app).threads.remove(Thread.currentThread());
    }

    /** Returns null, or a report of the failure. */
    static String start(Object app) {
        try {
            enter(app).start();
            return null;
        } catch (Throwable failure) {
            return StartFailure.report(failure, ((Application) app).errorPages.sourceLines(failure));
        }
    }

    /** One name on each line. */
    static String failedServlets(Object app) {
        return String.join("\n", enter(app).failedServlets);
    }

    /** Returns whether the exchange is over. If not, it is ended later by a call to the server. */
    static boolean service(Object app, long exchange, byte[] head) {
        return new Exchange(enter(app), exchange, head).serve();
    }

    static void run(Object app, Object task) {
        Application application = enter(app);
        try {
            ((Runnable) task).run();
        } catch (Throwable failure) {
            application.log.error("a background task failed", failure);
        }
    }

    static void beginDrain(Object app) {
        enter(app).extensions.beginDrain();
    }

    /** Asks asynchronous requests and upgraded connections to end. */
    static void windDown(Object app) {
        enter(app).windDown();
    }

    /** Interrupts the requests that have outlasted their grace, and a start that hangs. */
    static void interrupt(Object app) {
        for (Thread thread : enter(app).threads) thread.interrupt();
    }

    static int askSessions(Object app, int question, String id) {
        return enter(app).sessions.answer(question, id);
    }

    static void stopServlets(Object app) {
        enter(app).stopServlets();
    }

    /** Returns whether none is left. */
    static boolean stopSessions(Object app, boolean isEnding) {
        return enter(app).sessions.stop(isEnding);
    }

    static void stop(Object app) {
        enter(app).stop();
    }

    static void retire(Object app) {
        enter(app).retire();
    }

    /** Undoes whatever the thread's last task left on it. */
    private static Application enter(Object app) {
        Application application = (Application) app;
        Thread thread = Thread.currentThread();
        if (thread.getContextClassLoader() != application.loader) thread.setContextClassLoader(application.loader);
        Thread.interrupted();
        return application;
    }
}
