import java.io.IOException;
import java.net.HttpURLConnection;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Base64;
import java.util.List;

/** Tomcat without what the cases do not use: access log, JMX, JSP and WebSocket start-up, class path and tag library scans. */
final class Tomcat extends Server {
    private static final String SERVER = """
        <Server port="-1"><Service name="Catalina">
          <Connector address="127.0.0.1" port="%d" maxKeepAliveRequests="-1" maxConnections="20000" acceptCount="4096" maxThreads="1024"/>
          <Engine name="Catalina" defaultHost="localhost">
            <Realm className="org.apache.catalina.realm.MemoryRealm"/>
            <Host name="localhost" appBase="webapps" autoDeploy="false" startStopThreads="0"/>
          </Engine>
        </Service></Server>""";
    private static final String CONTEXT = """
        <Context containerSciFilter="org.apache.(jasper|tomcat.websocket).*">
          <JarScanner scanClassPath="false" scanManifest="false"/>
        </Context>""";
    private static final String USERS = "<tomcat-users><user username='bench' password='bench' roles='manager-script'/></tomcat-users>";

    private final Path home;

    Tomcat(Path folder) throws IOException {
        super("tomcat", folder);
        home = folder.resolve("tomcat");
    }

    @Override
    List<String> configure() throws IOException {
        Path conf = Files.createDirectories(base.resolve("conf"));
        Files.copy(home.resolve("conf/catalina.properties"), conf.resolve("catalina.properties"), StandardCopyOption.REPLACE_EXISTING);
        String defaults = Files.readString(home.resolve("conf/web.xml"));
        // The only servlet that starts third is JSP's.
        Files.writeString(conf.resolve("web.xml"), defaults.replace("<load-on-startup>3</load-on-startup>", ""));
        Files.writeString(conf.resolve("server.xml"), SERVER.formatted(port));
        Files.writeString(conf.resolve("context.xml"), CONTEXT);
        Files.writeString(conf.resolve("tomcat-users.xml"), USERS);
        return hotSpot("-Dcatalina.home=" + home, "-Dcatalina.base=" + base, "-Dorg.apache.tomcat.util.modeler.disable=true",
            "-cp", home + "/bin/bootstrap.jar:" + home + "/bin/tomcat-juli.jar", "org.apache.catalina.startup.Bootstrap");
    }

    @Override
    void allowReload() throws IOException, InterruptedException {
        Compare.output(List.of("cp", "-r", home + "/webapps/manager", base + "/webapps/"));
    }

    @Override
    void requestReload(String app) throws IOException {
        Page page = new Page("/manager/text/reload?path=/" + app, "OK - ");
        HttpURLConnection request = page.open(port);
        String credentials = Base64.getEncoder().encodeToString("bench:bench".getBytes(StandardCharsets.UTF_8));
        request.setRequestProperty("Authorization", "Basic " + credentials);
        page.read(request);
    }
}
