package servlets;

import jakarta.servlet.AsyncContext;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.ReadListener;
import jakarta.servlet.RequestDispatcher;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.UnavailableException;
import jakarta.servlet.WriteListener;
import jakarta.servlet.http.Cookie;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletMapping;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpSession;
import jakarta.servlet.http.HttpUpgradeHandler;
import jakarta.servlet.http.Part;
import jakarta.servlet.http.WebConnection;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Does what the last segment of the path says, and reports what the container did. Any other path is described. */
public class Actions extends HttpServlet {
    private static final long serialVersionUID = 1;
    private static final CountDownLatch CROWD = new CountDownLatch(300);
    /** Shared by the app's generations, so that a request to one can release a request to another. */
    private static final Semaphore GATE =
            (Semaphore) System.getProperties().computeIfAbsent("gate", key -> new Semaphore(0));

    @Override
    protected void service(HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException {
        Object included = request.getAttribute(RequestDispatcher.INCLUDE_REQUEST_URI);
        String uri = included != null ? included.toString() : request.getRequestURI();
        try {
            Object answer = act(uri.substring(uri.lastIndexOf('/') + 1).split(";")[0], request, response);
            if (answer != null) response.getWriter().print(answer);
        } catch (InterruptedException interrupted) {
            throw new ServletException(interrupted);
        }
    }

    @Override
    public void destroy() {
        getServletContext().setAttribute("destroyed", getServletName());
    }

    private Object act(String action, HttpServletRequest request, HttpServletResponse response)
            throws IOException, ServletException, InterruptedException {
        switch (action) {
            case "parameters" -> {
                return request.getParameterMap().entrySet().stream()
                        .map(it -> it.getKey() + Arrays.toString(it.getValue()))
                        .toList();
            }
            case "body" -> {
                return request.getMethod() + " "
                        + new String(request.getInputStream().readAllBytes(), StandardCharsets.UTF_8) + " "
                        + request.getTrailerFields();
            }
            case "client" -> {
                return List.of(
                        request.getRemoteAddr(),
                        request.getRequestURL(),
                        request.isSecure(),
                        Collections.list(request.getLocales()));
            }
            case "cookies" -> {
                Cookie cookie = new Cookie("taste", "mint");
                cookie.setHttpOnly(true);
                cookie.setSecure(false);
                response.addCookie(cookie);
                return Arrays.stream(request.getCookies())
                                .map(it -> it.getName() + "=" + it.getValue())
                                .toList() + " "
                        + outcome(() -> {
                            response.addCookie(new Cookie("bad", "a;b"));
                            return null;
                        });
            }
            case "header" -> response.setHeader("X-Note", request.getParameter("value"));
            case "text" -> {
                response.setContentType(
                        "text/plain; charset=\"" + request.getParameter("charset") + "\"; format=flowed");
                for (char unit : "é😀".toCharArray()) response.getWriter().write(unit);
            }
            case "short" -> {
                response.setContentLength(10);
                return "short";
            }
            case "broken" -> {
                response.getWriter().print("begun");
                response.flushBuffer();
                throw new IllegalStateException("after the commit");
            }
            case "trailers" -> {
                response.setTrailerFields(() -> Map.of("X-Sum", "7"));
                return "data";
            }
            case "throw" -> throw new ServletException(new IllegalArgumentException("secret"));
            case "crash" -> {
                response.setHeader("Access-Control-Allow-Origin", "*");
                response.setHeader("Content-Disposition", "attachment");
                throw new UnsupportedOperationException("secret");
            }
            case "unavailable" -> throw new UnavailableException("resting", 100);
            case "retire" -> throw new UnavailableException("worn out");
            case "destroyed" -> {
                return getServletContext().getAttribute("destroyed") + "";
            }
            case "relapse" -> relapse(request.startAsync(), request, response);
            case "refuse" -> response.sendError(Integer.parseInt(request.getParameter("status")), "<b>no</b>");
            case "error" -> {
                return "error " + request.getAttribute(RequestDispatcher.ERROR_STATUS_CODE) + " "
                        + request.getAttribute(RequestDispatcher.ERROR_REQUEST_URI) + " "
                        + request.getAttribute(RequestDispatcher.ERROR_EXCEPTION_TYPE);
            }
            case "forward" -> {
                response.getWriter().print("dropped");
                request.getRequestDispatcher(request.getParameter("to")).forward(request, response);
                return "dropped too";
            }
            case "include" -> {
                response.getWriter().print("(");
                request.getRequestDispatcher(request.getParameter("to")).include(request, response);
                return ")";
            }
            case "resources" -> {
                return Arrays.asList(
                        new TreeSet<>(getServletContext().getResourcePaths("/docs")),
                        getServletContext().getResource("/docs/a.txt/"),
                        getServletContext().getResourcePaths("/").contains("/WEB-INF/"),
                        getServletContext().getRequestDispatcher("/../x"));
            }
            case "resource" -> {
                return getServletContext().getResource(request.getParameter("path"));
            }
            case "parts" -> {
                List<String> parts = new ArrayList<>();
                for (Part part : request.getParts()) {
                    parts.add(part.getName() + " " + part.getSubmittedFileName() + " "
                            + part.getInputStream().readAllBytes().length);
                }
                return parts + " " + request.getParameter("title");
            }
            case "count" -> {
                HttpSession session = request.getSession();
                synchronized (session) {
                    session.setAttribute(
                            "count", session.getAttribute("count") instanceof Integer count ? count + 1 : 1);
                    return session.getAttribute("count") + " " + session.getAttribute("late");
                }
            }
            case "write-late" -> {
                HttpSession session = request.getSession();
                response.flushBuffer();
                GATE.acquire();
                session.setAttribute("late", "written");
            }
            case "feed" -> {
                AsyncContext async = request.startAsync();
                async.start(() -> {
                    outcome(() -> {
                        while (true) {
                            response.getOutputStream().print("news");
                            response.flushBuffer();
                            Thread.sleep(20);
                        }
                    });
                    GATE.release();
                });
            }
            case "scribble" -> writePastTimeout(request.startAsync(), () -> {
                response.setStatus(202);
                response.setContentType("text/stray");
                response.resetBuffer();
                response.getOutputStream().print("stray");
                return null;
            });
            case "flood" -> writePastTimeout(request.startAsync(), () -> {
                response.getOutputStream().write(new byte[8 << 20]);
                return null;
            });
            case "release" -> GATE.release();
            case "crowd" -> {
                CROWD.countDown();
                return CROWD.await(2, TimeUnit.MINUTES);
            }
            case "who" -> {
                return request.getMethod() + " " + request.getRemoteUser() + " " + request.getAuthType() + " "
                        + request.isUserInRole("boss") + " " + request.getParameter("note");
            }
            case "logout" -> request.logout();
            case "upgrade" -> {
                response.setHeader("Upgrade", "echo");
                response.setHeader("Connection", "upgrade");
                request.upgrade(Echo.class);
            }
            case "upgrade-later" -> {
                AsyncContext async = request.startAsync();
                async.start(() -> {
                    outcome(() -> act("upgrade", request, response));
                    async.complete();
                });
            }
            case "later", "timeout", "echo", "redispatch", "sized" -> goAsync(
                    action, request.startAsync(), request, response);
            default -> {
                HttpServletMapping mapping = request.getHttpServletMapping();
                String origin = request.getDispatcherType() == DispatcherType.REQUEST
                        ? ""
                        : " from "
                                + request.getAttribute("jakarta.servlet."
                                        + request.getDispatcherType().name().toLowerCase(java.util.Locale.ROOT)
                                        + ".request_uri");
                return request.getContextPath() + "|" + request.getServletPath() + "|" + request.getPathInfo() + " "
                        + mapping.getMappingMatch() + origin;
            }
        }
        return null;
    }

    private static void goAsync(
            String action, AsyncContext async, HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        switch (action) {
            case "later" -> async.start(() -> {
                response.setStatus(202);
                async.complete();
            });
            case "redispatch" -> async.start(() -> async.dispatch("/do/target"));
            case "sized" -> {
                response.setContentLength(5);
                ServletOutputStream out = response.getOutputStream();
                out.setWriteListener(new WriteListener() {
                    @Override
                    public void onWritePossible() throws IOException {
                        out.print("whole");
                        if (!out.isReady()) return;
                        async.complete();
                        GATE.release();
                    }

                    @Override
                    public void onError(Throwable failure) {}
                });
            }
            case "timeout" -> {
                async.setTimeout(10);
                async.addListener(new Quiet() {
                    @Override
                    public void onTimeout(AsyncEvent event) {
                        response.setHeader("X-Timed-Out", "yes");
                    }
                });
            }
            default -> new Pump(request.getInputStream(), response.getOutputStream(), async::complete).start();
        }
    }

    /** Fails in each cycle, and is dispatched anew until its listeners have heard of three failures. */
    private static void relapse(AsyncContext async, HttpServletRequest request, HttpServletResponse response) {
        int round = request.getAttribute("round") instanceof Integer last ? last + 1 : 1;
        request.setAttribute("round", round);
        async.addListener(new Quiet() {
            @Override
            public void onError(AsyncEvent event) throws IOException {
                response.getWriter().print(event.getThrowable().getMessage() + ";");
                if (round < 3) async.dispatch();
                else async.complete();
            }
        });
        async.start(() -> {
            throw new IllegalStateException("failure " + round);
        });
    }

    private static void writePastTimeout(AsyncContext async, Callable<?> step) {
        async.setTimeout(20);
        async.start(() -> {
            outcome(() -> {
                while (true) step.call();
            });
            GATE.release();
        });
    }

    private static Object outcome(Callable<?> attempt) {
        try {
            return attempt.call();
        } catch (Exception thrown) {
            return thrown.getClass().getSimpleName();
        }
    }

    private static class Quiet implements AsyncListener {
        @Override
        public void onTimeout(AsyncEvent event) {}

        @Override
        public void onComplete(AsyncEvent event) {}

        @Override
        public void onError(AsyncEvent event) throws IOException {}

        @Override
        public void onStartAsync(AsyncEvent event) {}
    }

    public static class Echo implements HttpUpgradeHandler {
        @Override
        public void init(WebConnection connection) {
            try {
                new Pump(
                                connection.getInputStream(),
                                connection.getOutputStream(),
                                () -> outcome(() -> {
                                    connection.close();
                                    return null;
                                }))
                        .start();
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
        }

        @Override
        public void destroy() {}
    }

    /** Copies without blocking. */
    private record Pump(ServletInputStream in, ServletOutputStream out, Runnable end)
            implements ReadListener, WriteListener {
        void start() {
            in.setReadListener(this);
            out.setWriteListener(this);
        }

        @Override
        public void onDataAvailable() throws IOException {
            byte[] buffer = new byte[20_000];
            while (out.isReady() && !in.isFinished() && in.isReady()) {
                out.write(buffer, 0, Math.max(0, in.read(buffer)));
                if (out.isReady()) out.flush();
            }
        }

        @Override
        public void onWritePossible() throws IOException {
            onDataAvailable();
        }

        @Override
        public void onAllDataRead() {
            end.run();
        }

        @Override
        public void onError(Throwable failure) {
            end.run();
        }
    }
}
