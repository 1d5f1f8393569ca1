package serval.session;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Collection;
import java.util.Map;

/** The file in which an app's sessions wait while it does not run. */
final class SessionFile {
    private static final String FORMAT = "Serval sessions 1";

    private SessionFile() {}

    static void write(File file, Collection<Snapshot> sessions) throws IOException {
        Path draft = Files.createDirectories(file.toPath().getParent()).resolve(file.getName() + ".new");
        Files.deleteIfExists(draft);
        Files.createFile(draft, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
        try (FileOutputStream raw = new FileOutputStream(draft.toFile())) {
            DataOutputStream out = new DataOutputStream(new BufferedOutputStream(raw));
            out.writeUTF(FORMAT);
            for (Snapshot session : sessions) {
                if (session.isWhole && session.isValid) write(out, session);
            }
            out.writeBoolean(false);
            out.flush();
            raw.getFD().sync();
        }
        Files.move(draft, file.toPath(), StandardCopyOption.ATOMIC_MOVE);
    }

    private static void write(DataOutputStream out, Snapshot session) throws IOException {
        out.writeBoolean(true);
        out.writeUTF(session.id);
        out.writeLong(session.created);
        out.writeLong(session.lastAccessed);
        out.writeLong(session.idleSince);
        out.writeInt(session.maxInactiveSeconds);
        for (Map.Entry<String, byte[]> value : session.values.entrySet()) {
            if (value.getValue() == null) continue;
            out.writeBoolean(true);
            for (byte[] bytes : new byte[][] {value.getKey().getBytes(StandardCharsets.UTF_8), value.getValue()}) {
                out.writeInt(bytes.length);
                out.write(bytes);
            }
        }
        out.writeBoolean(false);
    }

    /**
     * Reads the file and deletes it: after a crash it would bring back sessions that have since ended. One that cannot be
     * read whole, such as a later release's, is moved aside.
     */
    static void consume(File file, Map<String, Snapshot> sessions) throws IOException {
        try {
            read(file, sessions);
        } catch (IOException failure) {
            Path kept = Path.of(file + ".unread");
            Files.move(file.toPath(), kept, StandardCopyOption.ATOMIC_MOVE);
            throw new IOException(failure + "; it is kept as " + kept.getFileName(), failure);
        }
        Files.delete(file.toPath());
    }

    private static void read(File file, Map<String, Snapshot> sessions) throws IOException {
        try (DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(file)))) {
            if (!in.readUTF().equals(FORMAT)) throw new IOException("the file is not in the format \"" + FORMAT + "\"");
            while (in.readBoolean()) {
                Snapshot session = new Snapshot(in.readUTF());
                session.created = in.readLong();
                session.lastAccessed = in.readLong();
                session.idleSince = in.readLong();
                session.maxInactiveSeconds = in.readInt();
                while (in.readBoolean()) {
                    session.values.put(new String(readBytes(in), StandardCharsets.UTF_8), readBytes(in));
                }
                sessions.put(session.id, session);
            }
        }
    }

    private static byte[] readBytes(DataInputStream in) throws IOException {
        int length = in.readInt();
        byte[] bytes = in.readNBytes(Math.max(1, length));
        if (bytes.length != length) throw new EOFException("the file is damaged or cut short");
        return bytes;
    }
}
