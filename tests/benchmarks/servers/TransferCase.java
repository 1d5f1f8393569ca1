import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import sample.Payload;

/** Bodies of 100 MB, of which every byte is checked. Peak memory should be what it is for 10 MB. */
final class TransferCase {
    private static final int SMALL = 10_000_000;
    private static final int LARGE = 100_000_000;

    private interface Transfer {
        /** Returns the length that arrived. */
        long run(int length) throws IOException;
    }

    private TransferCase() {}

    static void run(Server server, Wars wars, Figures figures) throws IOException, InterruptedException {
        server.deploy("files", wars.withFiles(SMALL, LARGE));
        server.start(Wars.rows("files"));
        measure("upload", server, figures, length -> upload(server, length));
        measure("download", server, figures, length -> download(server, "/files/transfer?length=" + length));
        measure("static file", server, figures, length -> download(server, "/files/" + length + ".bin"));
    }

    private static void measure(String name, Server server, Figures figures, Transfer transfer) throws IOException, InterruptedException {
        server.peakMegabytes();
        Figures.median(30, () -> millis(transfer, SMALL, figures));
        double before = server.peakMegabytes();
        figures.cost(name + ", ms", Figures.median(7, () -> millis(transfer, LARGE, figures)));
        double peak = server.peakMegabytes();
        figures.cost(name + ", peak resident MB", peak);
        figures.note(name + ", MB above the peak for 10 MB", peak - before);
    }

    private static double millis(Transfer transfer, int length, Figures figures) throws IOException {
        long began = System.nanoTime();
        figures.failures += transfer.run(length) == length ? 0 : 1;
        return Figures.millisSince(began);
    }

    private static long upload(Server server, int length) throws IOException {
        Page page = new Page("/files/transfer", "");
        HttpURLConnection request = page.open(server.port);
        request.setRequestMethod("PUT");
        request.setDoOutput(true);
        request.setFixedLengthStreamingMode(length);
        try (OutputStream body = request.getOutputStream()) {
            Payload.write(body, length);
        }
        return Long.parseLong(page.read(request));
    }

    private static long download(Server server, String path) throws IOException {
        try (InputStream body = new Page(path, "").open(server.port).getInputStream()) {
            return Payload.check(body);
        }
    }
}
