import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URL;
import java.nio.charset.StandardCharsets;

/** A path, text that a right answer to it contains, and the cookie that it needs or the empty string. */
record Page(String path, String expected, String cookie) {
    Page(String path, String expected) {
        this(path, expected, "");
    }

    String fetch(int port) throws IOException {
        return read(open(port));
    }

    String address(int port) {
        return "http://127.0.0.1:" + port + path;
    }

    HttpURLConnection open(int port) throws IOException {
        HttpURLConnection request = (HttpURLConnection) new URL(address(port)).openConnection(Proxy.NO_PROXY);
        request.setInstanceFollowRedirects(false);
        request.setReadTimeout(180_000);
        request.setRequestProperty("Accept", "text/html, */*");
        request.setRequestProperty("Connection", "close");
        if (!cookie.isEmpty()) {
            request.setRequestProperty("Cookie", cookie);
        }
        return request;
    }

    String read(HttpURLConnection request) throws IOException {
        try (InputStream answer = request.getInputStream()) {
            String body = new String(answer.readAllBytes(), StandardCharsets.UTF_8);
            if (!body.contains(expected)) {
                throw new IOException(path + " answered " + request.getResponseCode() + " without '" + expected + "': " + body);
            }
            return body;
        }
    }
}
