<web-app xmlns="https://jakarta.ee/xml/ns/jakartaee" version="6.0">
  <servlet>
    <servlet-name>console</servlet-name>
    <servlet-class>org.h2.server.web.JakartaWebServlet</servlet-class>
    <init-param><param-name>ifNotExists</param-name><param-value></param-value></init-param>
    <!-- Keeps the console from writing its settings into the home folder. -->
    <init-param><param-name>properties</param-name><param-value>null</param-value></init-param>
    <load-on-startup>1</load-on-startup>
  </servlet>
  <servlet-mapping><servlet-name>console</servlet-name><url-pattern>/console/*</url-pattern></servlet-mapping>
</web-app>
