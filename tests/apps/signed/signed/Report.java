package signed;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Says what becomes of loading classes and resources, whose names are parted by commas. */
public final class Report {
    private Report() {}

    public static String of(String names) throws IOException, ReflectiveOperationException {
        StringBuilder report = new StringBuilder();
        for (String name : names.split(",")) {
            try {
                report.append(name.endsWith(".txt") ? resource(name) : type(name));
            } catch (SecurityException refused) {
                report.append("refused");
            }
            report.append(';');
        }
        return report.toString();
    }

    private static String resource(String name) throws IOException {
        try (InputStream in = Report.class.getClassLoader().getResourceAsStream(name)) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    private static String type(String name) throws ReflectiveOperationException {
        Class<?> type = Class.forName(name);
        boolean hasSource = type.getProtectionDomain().getCodeSource().getCodeSigners() != null;
        String signed = type.getSigners() != null && hasSource ? " signed" : "";
        return type.getField("TEXT").get(null) + signed + (type.getPackage().isSealed() ? " sealed" : "");
    }
}
