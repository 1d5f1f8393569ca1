import java.io.IOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The Spring Boot example. The page under load passes Spring Security, queries through JPA and renders with Thymeleaf. */
final class SpringCase {
    private static final Pattern TOKEN = Pattern.compile("name=\"_csrf\"[^>]* value=\"([^\"]+)\"");
    private static final int NOTES = 20;

    private SpringCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        server.deploy("notes", wars.spring());
        server.allowReload();
        server.start(Wars.SIGN_IN);
        figures.cost("restart ms", Figures.median(3, () -> server.start(Wars.SIGN_IN)));
        figures.cost("resident idle MB", server.idleMegabytes());

        Load load = loadOnNotes(server, figures);
        load.warmUp(45);
        figures.rate("requests per second", load.requestsPerSecond());
        figures.cost("resident under load MB", server.residentMegabytes());
        server.reload("notes", Wars.SIGN_IN);
        figures.rate("requests per second just after a reload", loadOnNotes(server, figures).firstRequestsPerSecond());
        figures.cost("reload ms", Figures.median(3, () -> server.reload("notes", Wars.SIGN_IN)));
        server.start(Wars.SIGN_IN);
        figures.rate("requests per second just after a restart", loadOnNotes(server, figures).firstRequestsPerSecond());
    }

    /** The notes are in the app's memory, so each generation needs them anew. */
    private static Load loadOnNotes(Server server, Figures figures) throws IOException {
        String cookie = signIn(server);
        for (int number = 1; number <= NOTES; number++) {
            submit(server, new Page("/notes/", "Notes of demo", cookie), "text=Note+" + number);
        }
        return new Load(server, new Page("/notes/", "<li>Note " + NOTES + "</li>", cookie), 16, figures);
    }

    /** Returns the session's cookie. */
    static String signIn(Server server) throws IOException {
        return submit(server, Wars.SIGN_IN, "username=demo&password=demo");
    }

    /** Posts the page's form back to it, and returns the session's cookie. */
    private static String submit(Server server, Page page, String fields) throws IOException {
        HttpURLConnection form = page.open(server.port);
        Matcher token = TOKEN.matcher(page.read(form));
        if (!token.find()) {
            throw new IOException(page.path() + " has no form");
        }
        Page target = new Page(page.path(), "", cookieAfter(form, page));
        HttpURLConnection post = target.open(server.port);
        post.setDoOutput(true);
        try (OutputStream body = post.getOutputStream()) {
            body.write((fields + "&_csrf=" + token.group(1)).getBytes(StandardCharsets.UTF_8));
        }
        target.read(post);
        return cookieAfter(post, target);
    }

    private static String cookieAfter(HttpURLConnection answer, Page page) {
        String header = answer.getHeaderField("Set-Cookie");
        return header == null ? page.cookie() : header.split(";")[0];
    }
}
