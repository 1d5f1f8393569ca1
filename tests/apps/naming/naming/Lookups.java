package naming;

import jakarta.annotation.PostConstruct;
import jakarta.annotation.Resource;
import jakarta.servlet.annotation.WebServlet;
import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Hashtable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NamingException;
import javax.naming.Reference;
import javax.naming.spi.ObjectFactory;
import javax.sql.DataSource;

/** Does with the name in its query what its path says, on a thread of its own. */
@WebServlet("/*")
public class Lookups extends HttpServlet {
    private static final long serialVersionUID = 1;

    @Resource(name = "limits/items")
    private int items;
    @Resource(name = "unset")
    private String unset = "default";
    @Resource(name = "alias", lookup = "java:comp/env/greeting")
    private String alias;
    @Resource
    private long fromServer;
    private String targeted;
    private String injected;

    @PostConstruct
    private void constructed() {
        injected = items + " " + unset + " " + alias + " " + fromServer + " " + targeted;
    }

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
        FutureTask<Object> task = new FutureTask<>(() -> act(request.getPathInfo(), request.getQueryString(), new InitialContext()));
        new Thread(task).start();
        try {
            response.getWriter().print(task.get());
        } catch (ExecutionException | InterruptedException failure) {
            response.getWriter().print(failure.getCause());
        }
    }

    private Object act(String action, String name, Context names) throws NamingException, SQLException {
        switch (action) {
            case "/injected":
                return injected;
            case "/list":
                return Collections.list(names.list(name)).stream().map(NameClassPair::getName).toList();
            case "/bind":
                names.bind(name, "bound");
                return names.lookup(name);
            case "/pool":
                DataSource pool = (DataSource) names.lookup(name);
                try (Connection only = pool.getConnection()) {
                    try (Connection second = pool.getConnection()) {
                        return "two of " + second.getMetaData().getURL();
                    } catch (SQLException exhausted) {
                        return "one of " + only.getMetaData().getURL();
                    }
                }
            default:
                Object value = names.lookup(name);
                return value.getClass().getSimpleName() + " " + value;
        }
    }

    public static class Bean {
        private int size;

        public void setSize(int size) {
            this.size = size;
        }

        public void shutDown() {
            System.out.println("the bean is shut down");
        }

        @Override
        public String toString() {
            return "of size " + size;
        }
    }

    public static class Factory implements ObjectFactory {
        @Override
        public Object getObjectInstance(Object reference, Name name, Context context, Hashtable<?, ?> environment) {
            return name + " is " + ((Reference) reference).get("colour").getContent();
        }
    }
}
