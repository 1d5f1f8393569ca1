package serval.container;

import jakarta.servlet.ServletInputStream;
import jakarta.servlet.ServletOutputStream;
import jakarta.servlet.http.WebConnection;
import java.io.IOException;
import serval.bridge.Native;

/**
 * A connection that has switched protocols. When the app stops, its handler's {@code destroy} can still write a
 * farewell.
 */
public final class Upgrade extends Events implements WebConnection {
    private final Input in;
    private final Output out;

    Upgrade(Exchange exchange) {
        super(exchange);
        in = new Input(exchange, this);
        out = new Output(exchange, this);
    }

    /** The number under which the server's functions take the connection. */
    public long id() {
        return exchange.id;
    }

    /** Sends the response's head, and hands the connection to the handler. */
    void start() {
        Response response = exchange.response;
        try {
            Native.begin(exchange.id, 101, null, response.encodeHeaders(), -1, null, 0, Native.SWITCH);
            Native.onDisconnect(exchange.id, trigger(FAILURE));
            exchange.upgradeHandler.init(this);
        } catch (Throwable failure) {
            fail(failure);
        }
        run();
    }

    /**
     * The connection ends with its output. It does with its input too, unless a write listener may have more to say.
     */
    @Override
    void streamEnded() {
        signal(END);
    }

    @Override
    void handle(int event, Throwable problem) {
        if (event == FAILURE) {
            if (problem instanceof IOException) exchange.app.log.debug("an upgraded connection failed: " + problem);
            else exchange.app.log.error("an upgraded connection failed", problem);
            tellStreamListeners(problem);
        }
        try {
            exchange.upgradeHandler.destroy();
            exchange.app.components.dispose(exchange.upgradeHandler);
            out.finish();
        } catch (IOException ignored) {
            // The client has gone first.
        }
        end();
    }

    @Override
    public ServletInputStream getInputStream() {
        return in;
    }

    @Override
    public ServletOutputStream getOutputStream() {
        return out;
    }

    @Override
    public void close() {
        signal(END);
    }
}
