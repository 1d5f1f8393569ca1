package notes;

import java.util.List;
import org.springframework.data.jpa.repository.JpaRepository;

public interface Notes extends JpaRepository<Note, Long> {
    List<Note> findByAuthorOrderByIdDesc(String author);
}
