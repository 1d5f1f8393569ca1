package serval.multipart;

import jakarta.servlet.http.Part;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URLDecoder;
import java.nio.file.Files;
import java.util.Collection;
import serval.bridge.Native;
import serval.text.HeaderValues;
import serval.text.Headers;

/** One part of a multipart body: in memory while it is small, else in a temporary file. */
public final class UploadedPart implements Part {
    private final Headers headers;
    private final File folder;
    private ByteArrayOutputStream memory = new ByteArrayOutputStream();
    private File file;
    private boolean fileIsTemporary;
    private long size;

    UploadedPart(Headers headers, File folder) {
        this.headers = headers;
        this.folder = folder;
    }

    OutputStream open(long threshold) {
        return new OutputStream() {
            private OutputStream out = memory;

            @Override
            public void write(int b) throws IOException {
                write(new byte[] {(byte) b}, 0, 1);
            }

            @Override
            public void write(byte[] data, int offset, int count) throws IOException {
                size += count;
                if (file == null && size > threshold) {
                    file = new File(folder, "upload-" + Native.randomId() + ".tmp");
                    fileIsTemporary = true;
                    memory.writeTo(out = new FileOutputStream(file));
                    memory = null;
                }
                out.write(data, offset, count);
            }

            @Override
            public void close() throws IOException {
                out.close();
            }
        };
    }

    boolean isInMemory() {
        return file == null;
    }

    @Override
    public InputStream getInputStream() throws IOException {
        return file == null ? new ByteArrayInputStream(memory.toByteArray()) : new FileInputStream(file);
    }

    @Override
    public String getContentType() {
        return headers.first("content-type");
    }

    @Override
    public String getName() {
        return HeaderValues.parameter(headers.first("content-disposition"), "name");
    }

    @Override
    public String getSubmittedFileName() {
        String disposition = headers.first("content-disposition");
        String extended = HeaderValues.parameter(disposition, "filename*");
        String[] pieces = extended == null ? new String[0] : extended.split("'", 3);
        try {
            if (pieces.length == 3) return URLDecoder.decode(pieces[2].replace("+", "%2B"), pieces[0]);
        } catch (IOException | IllegalArgumentException ignored) {
            // RFC 6266 has the plain parameter stand in for an extended one that cannot be read.
        }
        return HeaderValues.parameter(disposition, "filename");
    }

    @Override
    public long getSize() {
        return size;
    }

    @Override
    public void write(String fileName) throws IOException {
        File target = new File(fileName).isAbsolute() ? new File(fileName) : new File(folder, fileName);
        if (fileIsTemporary && file.renameTo(target)) {
            file = target;
            fileIsTemporary = false;
        } else if (!target.equals(file)) {
            try (InputStream content = getInputStream();
                    OutputStream copy = new FileOutputStream(target)) {
                content.transferTo(copy);
            }
        }
    }

    @Override
    public void delete() throws IOException {
        if (fileIsTemporary) Files.deleteIfExists(file.toPath());
    }

    @Override
    public String getHeader(String name) {
        return headers.first(name);
    }

    @Override
    public Collection<String> getHeaders(String name) {
        return headers.all(name);
    }

    @Override
    public Collection<String> getHeaderNames() {
        return headers.names();
    }
}
