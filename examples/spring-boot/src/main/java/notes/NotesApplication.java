package notes;

import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.servlet.support.SpringBootServletInitializer;

/** Spring MVC, Thymeleaf, form login and Data JPA, packaged as an ordinary WAR. */
@SpringBootApplication
public class NotesApplication extends SpringBootServletInitializer {}
