package notes;

import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;

@Entity
public class Note {
    static final int MAX_LENGTH = 200;

    @Id
    @GeneratedValue
    private Long id;

    private String author;

    @Column(length = MAX_LENGTH)
    private String text;

    protected Note() {}

    Note(String author, String text) {
        this.author = author;
        this.text = text;
    }

    public String getAuthor() {
        return author;
    }

    public String getText() {
        return text;
    }
}
