package legacy;

import javax.servlet.http.HttpSession;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Configuration;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.config.annotation.EnableWebMvc;

@RestController
public class Visits {
    @Configuration
    @EnableWebMvc
    @ComponentScan
    public static class Setup {}

    @GetMapping("/visit/{name}")
    public String visit(@PathVariable("name") String name, HttpSession session) {
        int count = session.getAttribute("count") instanceof Integer earlier ? earlier + 1 : 1;
        session.setAttribute("count", count);
        return "visit " + count + " of " + name;
    }
}
