import java.io.IOException;
import java.net.HttpURLConnection;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Serval with its defaults, but for the heap limit and the address. */
final class Serval extends Server {
    private final int adminPort = freePort();

    Serval(Path folder) throws IOException {
        super("serval", folder);
    }

    @Override
    List<String> configure() throws IOException {
        Files.writeString(Files.createDirectories(base.resolve("conf")).resolve("server.toml"), "[http]\naddress = '127.0.0.1'\n");
        return List.of(Compare.SERVAL, "run", "--base", base.toString(), "--port", "" + port, "--admin-port", "" + adminPort,
            "--max-heap", MAX_HEAP);
    }

    @Override
    void requestReload(String app) throws IOException {
        Page page = new Page("/api/apps/" + app + "/reload", "running");
        HttpURLConnection request = page.open(adminPort);
        request.setRequestMethod("POST");
        request.setRequestProperty("Authorization", "Bearer " + Files.readString(base.resolve("work/admin.token")).strip());
        page.read(request);
    }
}
