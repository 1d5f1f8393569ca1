package legacy;

import java.io.IOException;
import java.util.Locale;
import javax.annotation.PostConstruct;
import javax.servlet.ServletContextListener;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.socket.TextMessage;
import org.springframework.web.socket.WebSocketSession;
import org.springframework.web.socket.config.annotation.EnableWebSocket;
import org.springframework.web.socket.config.annotation.WebSocketConfigurer;
import org.springframework.web.socket.config.annotation.WebSocketHandlerRegistry;
import org.springframework.web.socket.handler.TextWebSocketHandler;

/** Spring's scan reads the Servlet interface's name from the class file, and loads it. */
@Configuration
@EnableWebSocket
public class Shouting extends TextWebSocketHandler implements WebSocketConfigurer, ServletContextListener {
    private String mark;

    @PostConstruct
    void prepare() {
        mark = "!";
    }

    @Override
    public void registerWebSocketHandlers(WebSocketHandlerRegistry registry) {
        registry.addHandler(this, "/shout");
    }

    @Override
    protected void handleTextMessage(WebSocketSession session, TextMessage message) throws IOException {
        session.sendMessage(new TextMessage(message.getPayload().toUpperCase(Locale.ROOT) + mark));
    }
}
