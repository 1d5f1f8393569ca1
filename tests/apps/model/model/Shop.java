package model;

import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.ServletException;
import jakarta.servlet.annotation.WebListener;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Vector;
import java.util.concurrent.locks.LockSupport;

/** The model test's app. The context parameter {@code version} has its number, and words for how it starts. */
@WebServlet(urlPatterns = "/*", loadOnStartup = 1)
public class Shop extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final List<byte[]> LEAKED = new ArrayList<>();
    private static volatile boolean lacksLock;

    /** Shares its list with another attribute. */
    record Order(List<String> cart, byte[] padding) implements Serializable {}

    @Override
    public void init() throws ServletException {
        if (is(getServletContext(), "bad-servlet")) throw new ServletException("this version is broken");
    }

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response) throws IOException {
        String[] words = request.getPathInfo().substring(1).split("/");
        String version = getServletContext().getInitParameter("version").split(" ")[0];
        response.getWriter().print(version + " " + answer(words, request));
    }

    @SuppressWarnings("unchecked")
    private String answer(String[] words, HttpServletRequest request) throws IOException {
        HttpSession session = request.getSession(words[0].equals("begin"));
        if (session == null && List.of("add", "show", "rename", "end").contains(words[0])) return "none";
        switch (words[0]) {
            case "version" -> {
                return lacksLock ? "without its lock" : "done";
            }
            case "begin" -> {
                List<String> cart = new Vector<>();
                session.setAttribute("cart", cart);
                session.setAttribute("order", new Order(cart, new byte[Integer.parseInt(words[1])]));
            }
            case "add" -> {
                List<String> cart = (List<String>) session.getAttribute("cart");
                pause(Long.parseLong(words[2]));
                cart.add(words[1]);
            }
            case "show" -> {
                return "cart " + String.join(" ", new ArrayList<>(((Order) session.getAttribute("order")).cart()));
            }
            case "rename" -> request.changeSessionId();
            case "end" -> session.invalidate();
            case "write" -> Files.writeString(Files.createDirectories(folder(words[1])).resolve(words[2]), words[2]);
            case "files" -> {
                StringBuilder names = new StringBuilder("files");
                for (String place : List.of("real", "temp")) {
                    String[] found = folder(place).toFile().list();
                    if (found != null) names.append(' ').append(String.join(" ", found));
                }
                return names.toString();
            }
            case "stick" -> pause(Long.parseLong(words[1]) - System.currentTimeMillis());
            case "leak" -> {
                while (true) LEAKED.add(new byte[20_000]);
            }
            default -> throw new IOException("no action " + words[0]);
        }
        return "done";
    }

    private Path folder(String place) {
        ServletContext context = getServletContext();
        if (place.equals("real")) return Path.of(context.getRealPath("/"), "WEB-INF", "uploads");
        return ((File) context.getAttribute(ServletContext.TEMPDIR)).toPath().resolve("uploads");
    }

    /** No interrupt ends it. */
    private static void pause(long millis) {
        long end = System.nanoTime() + millis * 1_000_000;
        for (long left; (left = end - System.nanoTime()) > 0; Thread.interrupted()) LockSupport.parkNanos(left);
    }

    private static boolean is(ServletContext context, String word) {
        return List.of(context.getInitParameter("version").split(" ")).contains(word);
    }

    @WebListener
    public static class Life implements ServletContextListener {
        private FileChannel locked;

        @Override
        public void contextInitialized(ServletContextEvent event) {
            ServletContext context = event.getServletContext();
            if (is(context, "exclusive")) lock();
            if (is(context, "slow")) pause(1200);
            if (is(context, "bad-listener")) throw new IllegalStateException("this version is broken");
        }

        private void lock() {
            try {
                Path file = Path.of(System.getProperty("serval.base"), "shop.lock");
                locked = FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
                lacksLock = locked.tryLock() == null;
            } catch (IOException | OverlappingFileLockException swallowed) {
                lacksLock = true;
            }
        }

        @Override
        public void contextDestroyed(ServletContextEvent event) {
            try {
                if (locked != null) locked.close();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
            if (is(event.getServletContext(), "slow")) pause(600);
        }
    }
}
