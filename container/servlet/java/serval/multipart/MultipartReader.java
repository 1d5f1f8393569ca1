package serval.multipart;

import jakarta.servlet.MultipartConfigElement;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import serval.text.HeaderValues;
import serval.text.Headers;
import serval.text.Refusal;

/** Reads a {@code multipart/form-data} body (RFC 7578) in one pass and constant memory. */
public final class MultipartReader {
    private static final int HEADER_BYTES = 16 << 10;
    private static final int ALL_HEADER_BYTES = 2 << 20;
    private static final byte[] LINE_END = {'\r', '\n'};

    private final InputStream source;
    private final MultipartConfigElement config;
    private final File folder;
    private final Charset charset;
    private final byte[] buffer = new byte[32 << 10];
    private int start;
    private int end;
    private long received;

    public MultipartReader(InputStream source, MultipartConfigElement config, File folder, Charset charset) {
        this.source = source;
        this.config = config;
        this.folder = folder;
        this.charset = charset;
        // The first boundary need not follow a line end, as the others do.
        System.arraycopy(LINE_END, 0, buffer, 0, end = LINE_END.length);
    }

    /**
     * Adds each part to {@code parts} as it begins, so that the caller can delete them after a failure too.
     *
     * @param memory the bytes that the fields together may take, and likewise the files that are not moved to disk
     */
    public void read(String contentType, long length, int mostParts, long memory, List<UploadedPart> parts)
            throws IOException {
        String boundary = HeaderValues.parameter(contentType, "boundary");
        if (boundary == null || boundary.isEmpty() || boundary.length() > 200) {
            throw malformed("has no usable boundary");
        }
        checkRequestSize(length);
        byte[] delimiter = ("\r\n--" + boundary).getBytes(StandardCharsets.ISO_8859_1);
        if (length == 0) return;
        if (!copyUntil(delimiter, OutputStream.nullOutputStream(), HEADER_BYTES)) {
            throw malformed("does not begin with its boundary");
        }
        long headerRoom = ALL_HEADER_BYTES;
        long fieldRoom = memory;
        long fileRoom = Math.max(memory, config.getFileSizeThreshold());
        for (int count = 1; !isLastBoundary(); count++) {
            if (count > mostParts) {
                throw new Refusal(413, "The number of parts exceeds the limit of " + mostParts + ".");
            }
            long before = consumed();
            UploadedPart part = new UploadedPart(readHeaders(), folder);
            headerRoom -= consumed() - before;
            if (headerRoom < 0) {
                throw new Refusal(
                        413, "The headers of all parts exceed the size limit of " + ALL_HEADER_BYTES + " bytes.");
            }
            boolean isField = part.getSubmittedFileName() == null;
            long limit = config.getMaxFileSize() < 0 ? Long.MAX_VALUE : config.getMaxFileSize();
            if (isField) limit = Math.min(limit, fieldRoom);
            parts.add(part);
            try (OutputStream content =
                    part.open(isField ? limit : Math.min(fileRoom, config.getFileSizeThreshold()))) {
                if (!copyUntil(delimiter, content, limit)) {
                    throw new Refusal(413, "The size of a part exceeds the limit of " + limit + " bytes.");
                }
            }
            if (isField) fieldRoom -= part.getSize();
            else if (part.isInMemory()) fileRoom -= part.getSize();
            if (part.getName() == null) parts.remove(parts.size() - 1).delete();
        }
        while (fill()) start = end;
    }

    private long consumed() {
        return received - (end - start);
    }

    private boolean isLastBoundary() throws IOException {
        while (end - start < 2) need();
        if (buffer[start] == '-' && buffer[start + 1] == '-') return true;
        if (!readLine(HEADER_BYTES).isBlank()) throw malformed("has text after a boundary");
        return false;
    }

    private Headers readHeaders() throws IOException {
        Headers headers = new Headers();
        int room = HEADER_BYTES;
        for (String line = readLine(room); !line.isEmpty(); ) {
            String next = readLine(room -= line.length() + 32);
            while (next.startsWith(" ") || next.startsWith("\t")) {
                line += " " + next.trim();
                next = readLine(room -= next.length() + 32);
            }
            int colon = line.indexOf(':');
            if (colon > 0) {
                headers.add(
                        line.substring(0, colon).trim().toLowerCase(Locale.ROOT),
                        line.substring(colon + 1).trim());
            }
            line = next;
        }
        return headers;
    }

    private String readLine(int limit) throws IOException {
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        if (!copyUntil(LINE_END, line, limit)) {
            throw new Refusal(413, "The headers of a part exceed the size limit of " + HEADER_BYTES + " bytes.");
        }
        return line.toString(charset);
    }

    /** Copies up to the next {@code mark}, and skips that. False if more than {@code limit} bytes come first. */
    private boolean copyUntil(byte[] mark, OutputStream out, long limit) throws IOException {
        for (; ; need()) {
            int at = start;
            int last = end - mark.length;
            while (at <= last
                    && (buffer[at] != '\r' || !Arrays.equals(buffer, at, at + mark.length, mark, 0, mark.length))) at++;
            limit -= at - start;
            if (limit < 0) return false;
            out.write(buffer, start, at - start);
            start = at;
            if (at <= last) {
                start += mark.length;
                return true;
            }
        }
    }

    private void need() throws IOException {
        if (!fill()) throw malformed("ends before its last boundary");
    }

    private boolean fill() throws IOException {
        System.arraycopy(buffer, start, buffer, 0, end -= start);
        start = 0;
        int count = source.read(buffer, end, buffer.length - end);
        if (count < 0) return false;
        end += count;
        checkRequestSize(received += count);
        return true;
    }

    private void checkRequestSize(long size) {
        long limit = config.getMaxRequestSize();
        if (limit >= 0 && size > limit) {
            throw new Refusal(413, "The size of the request exceeds the limit of " + limit + " bytes.");
        }
    }

    private static IOException malformed(String fault) {
        String message = "The multipart body " + fault + ".";
        return new IOException(message, new Refusal(400, message));
    }
}
