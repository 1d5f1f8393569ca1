package serval.container;

import jakarta.servlet.MultipartConfigElement;
import jakarta.servlet.ServletException;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UnsupportedEncodingException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import serval.multipart.MultipartReader;
import serval.multipart.UploadedPart;
import serval.text.HeaderValues;
import serval.text.Parameters;
import serval.text.Refusal;

/** A request's body and parameters. The body is read in one way only: as bytes, as text, as a form or as parts. */
final class Content {
    private static final String MULTIPART = "multipart/form-data";

    private final Exchange exchange;
    Input input;
    String type;
    long length;
    private String encoding;
    private boolean streamTaken;
    private BufferedReader reader;
    private Map<String, String[]> parameters;
    private RuntimeException parameterFailure;
    private List<UploadedPart> parts;
    private Exception partFailure;

    Content(Exchange exchange) {
        this.exchange = exchange;
        RequestHead head = exchange.request.head;
        type = head.header("content-type");
        String declared = head.header("content-length");
        length = declared == null || head.header("transfer-encoding") != null ? -1 : Long.parseLong(declared.trim());
        input = new Input(exchange, head.has(RequestHead.HAS_BODY) ? length : 0);
    }

    void replay(String savedType, byte[] body) {
        type = savedType;
        length = body.length;
        input = new Input(exchange, body);
        parameters = null;
    }

    String encoding() {
        if (encoding == null) encoding = HeaderValues.parameter(type, "charset");
        return encoding != null ? encoding : exchange.app.context.getRequestCharacterEncoding();
    }

    void setEncoding(String name) throws UnsupportedEncodingException {
        if (reader != null) return;
        if (name != null) HeaderValues.charset(name);
        encoding = name;
    }

    private Charset charset() throws UnsupportedEncodingException {
        String name = encoding();
        return name == null ? StandardCharsets.ISO_8859_1 : HeaderValues.charset(name);
    }

    Input stream() {
        if (reader != null) throw new IllegalStateException("getReader() has already been called for this request");
        streamTaken = true;
        return input;
    }

    BufferedReader reader() throws UnsupportedEncodingException {
        if (streamTaken) throw new IllegalStateException("getInputStream() has already been called for this request");
        if (reader == null) reader = new BufferedReader(new InputStreamReader(input, charset()));
        return reader;
    }

    /**
     * Fails each time if the parameters are incomplete, except for an error page, which makes do with those before the
     * fault.
     */
    Map<String, String[]> parameters() {
        if (parameters == null) {
            Parameters gathered = new Parameters(exchange.app.limits.parameters);
            try {
                gathered.addQuery(exchange.request.getQueryString());
                if (type != null && !streamTaken && reader == null) addBody(gathered);
            } catch (UnsupportedEncodingException unknown) {
                parameterFailure = new Refusal(415, "The request's character encoding is unknown.");
            } catch (IOException | ServletException unreadable) {
                parameterFailure = new IllegalStateException("cannot read the request's parameters", unreadable);
            } catch (Refusal refusal) {
                parameterFailure = refusal;
            }
            parameters = gathered.toMap();
        }
        if (parameterFailure != null && !exchange.isInErrorPage) throw parameterFailure;
        return parameters;
    }

    private void addBody(Parameters gathered) throws IOException, ServletException {
        if (HeaderValues.is(type, "application/x-www-form-urlencoded")
                && exchange.request.getMethod().equals("POST")) {
            gathered.addEncoded(readAll(exchange.app.limits.formBytes), charset());
        } else if (HeaderValues.is(type, MULTIPART) && multipartConfig() != null) {
            for (UploadedPart part : parts()) {
                if (part.getSubmittedFileName() != null) continue;
                String own = HeaderValues.parameter(part.getContentType(), "charset");
                try (InputStream field = part.getInputStream()) {
                    gathered.add(
                            part.getName(),
                            new String(field.readAllBytes(), own == null ? charset() : HeaderValues.charset(own)));
                }
            }
        }
    }

    byte[] readAll(int limit) throws IOException {
        byte[] body = length > limit ? null : input.readNBytes(length >= 0 ? (int) length : limit + 1);
        if (body == null || body.length > limit) {
            throw new Refusal(413, "The size of the form exceeds the limit of " + limit + " bytes.");
        }
        return body;
    }

    private MultipartConfigElement multipartConfig() {
        MultipartConfigElement config = exchange.match.servlet.multipart;
        int limit = exchange.app.limits.formBytes;
        return config == null && exchange.app.casualMultipart
                ? new MultipartConfigElement(null, limit, limit, limit)
                : config;
    }

    List<UploadedPart> parts() throws IOException, ServletException {
        if (parts == null) {
            MultipartConfigElement config = multipartConfig();
            if (config == null) {
                throw new IllegalStateException(
                        "servlet " + exchange.match.getServletName() + " has no multipart configuration");
            }
            if (!HeaderValues.is(type, MULTIPART)) {
                throw new ServletException("the request's content type is not " + MULTIPART + " but " + type);
            }
            parts = new ArrayList<>();
            try {
                Limits limits = exchange.app.limits;
                new MultipartReader(input, config, folder(config), charset())
                        .read(type, length, limits.parts, limits.formBytes, parts);
            } catch (IOException | RuntimeException failure) {
                partFailure = failure;
            }
        }
        if (partFailure instanceof IOException failure) throw failure;
        if (partFailure != null) throw (RuntimeException) partFailure;
        return parts;
    }

    private File folder(MultipartConfigElement config) throws IOException {
        File location = new File(config.getLocation());
        File folder = location.isAbsolute() ? location : new File(exchange.app.tempFolder, config.getLocation());
        if (!folder.mkdirs() && !folder.isDirectory()) {
            throw new IOException("cannot make the folder for uploads, " + folder);
        }
        return folder;
    }

    void deleteParts() {
        for (int i = 0; parts != null && i < parts.size(); i++) {
            try {
                parts.get(i).delete();
            } catch (IOException failure) {
                exchange.app.log.error("cannot delete an uploaded file", failure);
            }
        }
    }
}
