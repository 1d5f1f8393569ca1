package notes;

import java.security.Principal;
import java.util.List;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Controller;
import org.springframework.ui.Model;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseBody;
import org.springframework.web.server.ResponseStatusException;

/** Spring Security's defaults put every path behind a login form. */
@Controller
class NotesController {
    private final Notes notes;

    NotesController(Notes notes) {
        this.notes = notes;
    }

    @GetMapping("/")
    String page(Principal user, Model model) {
        model.addAttribute("user", user.getName());
        model.addAttribute("notes", list(user));
        return "notes";
    }

    @PostMapping("/")
    String add(Principal user, @RequestParam String text) {
        if (text.isBlank() || text.length() > Note.MAX_LENGTH) {
            throw new ResponseStatusException(HttpStatus.BAD_REQUEST, "a note has 1 to 200 characters");
        }
        notes.save(new Note(user.getName(), text));
        return "redirect:/";
    }

    @GetMapping("/api/notes")
    @ResponseBody
    List<Note> list(Principal user) {
        return notes.findByAuthorOrderByIdDesc(user.getName());
    }
}
