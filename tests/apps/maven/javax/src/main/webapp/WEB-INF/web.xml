<web-app xmlns="http://java.sun.com/xml/ns/javaee" version="2.5">
  <servlet><servlet-name>old</servlet-name><servlet-class>old.Old</servlet-class></servlet>
  <servlet-mapping><servlet-name>old</servlet-name><url-pattern>/old/*</url-pattern></servlet-mapping>
  <error-page><exception-type>javax.servlet.ServletException</exception-type><location>/old/failed</location></error-page>
  <env-entry><env-entry-name>greeting</env-entry-name><env-entry-value>hello</env-entry-value></env-entry>
</web-app>
