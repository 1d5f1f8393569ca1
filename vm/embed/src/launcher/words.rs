//! The words of a command line, with those that come from `@file`s and from environment variables.

use std::collections::VecDeque;

/// Reads each `@file` when it comes to it, so that the program's own arguments are left alone.
pub struct Words {
    /// Each word, and whether it may name a file: those that came from a file may not.
    pending: VecDeque<(String, bool)>,
    /// Why the words have ended early.
    pub failure: Option<String>,
}

impl Words {
    pub fn new(arguments: Vec<String>) -> Result<Self, String> {
        let words = from_environment("JDK_JAVA_OPTIONS", "NOTE: ")?.into_iter().chain(arguments);
        Ok(Self { pending: words.map(|word| (word, true)).collect(), failure: None })
    }

    pub fn take_rest(&mut self) -> Vec<String> {
        self.pending.drain(..).map(|(word, _)| word).collect()
    }

    fn insert_file(&mut self, path: &str) -> Result<(), String> {
        let text = std::fs::read_to_string(path).map_err(|error| format!("Error: could not read `{path}': {error}"))?;
        let words = split_file(text.trim_start_matches('\u{feff}'));
        words.into_iter().rev().for_each(|word| self.pending.push_front((word, false)));
        Ok(())
    }
}

impl Iterator for Words {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        while self.failure.is_none() {
            let (word, may_name_file) = self.pending.pop_front()?;
            match word.strip_prefix('@').filter(|rest| may_name_file && !rest.is_empty()) {
                Some(escaped) if escaped.starts_with('@') => return Some(escaped.into()),
                Some(path) => self.failure = self.insert_file(path).err(),
                None if word == "--disable-@files" => self.pending.iter_mut().for_each(|(_, may)| *may = false),
                None => return Some(word),
            }
        }
        None
    }
}

/// The words of a variable, in which quotes keep spaces. That it is used is said on standard error, after `prefix`.
pub fn from_environment(variable: &str, prefix: &str) -> Result<Vec<String>, String> {
    let Some(text) = std::env::var_os(variable).filter(|text| !text.is_empty()) else { return Ok(Vec::new()) };
    let text = text.to_string_lossy();
    eprintln!("{prefix}Picked up {variable}: {text}");
    let mut splitter = Splitter::default();
    text.chars().for_each(|character| splitter.take(character));
    match splitter.quote {
        Some(_) => Err(format!("Error: Unmatched quote in environment variable {variable}")),
        None => Ok(splitter.finish()),
    }
}

/// A file also has comments and, within quotes, escapes and continued lines. A quote ends with its line.
fn split_file(text: &str) -> Vec<String> {
    let mut splitter = Splitter::default();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, splitter.quote) {
            ('\n' | '\r', _) => splitter.end_word(),
            ('#', None) => while characters.next_if(|next| !matches!(next, '\n' | '\r')).is_some() {},
            ('\\', Some(_)) => match characters.next() {
                Some('\n' | '\r') | None => while characters.next_if(char::is_ascii_whitespace).is_some() {},
                Some('n') => splitter.push('\n'),
                Some('r') => splitter.push('\r'),
                Some('t') => splitter.push('\t'),
                Some('f') => splitter.push('\x0c'),
                Some(other) => splitter.push(other),
            },
            _ => splitter.take(character),
        }
    }
    splitter.finish()
}

#[derive(Default)]
struct Splitter {
    words: Vec<String>,
    word: Option<String>,
    quote: Option<char>,
}

impl Splitter {
    fn take(&mut self, character: char) {
        match (character, self.quote) {
            (_, Some(quote)) if character == quote => self.quote = None,
            ('"' | '\'', None) => {
                self.quote = Some(character);
                self.word.get_or_insert_default();
            }
            (_, None) if character.is_ascii_whitespace() => self.end_word(),
            _ => self.push(character),
        }
    }

    fn push(&mut self, character: char) {
        self.word.get_or_insert_default().push(character);
    }

    fn end_word(&mut self) {
        self.quote = None;
        self.words.extend(self.word.take());
    }

    fn finish(mut self) -> Vec<String> {
        self.end_word();
        self.words
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn splits_a_file_as_the_launcher_does() {
        let cases: [(&str, &[&str]); 6] = [
            ("-a  -b\r\n\t-c", &["-a", "-b", "-c"]),
            ("-a # -b\n-c", &["-a", "-c"]),
            (r#"-Da="b c"'d"e' "" f\n"#, &["-Da=b cd\"e", "", r"f\n"]),
            (r##""a\tb\\c#d""##, &["a\tb\\c#d"]),
            ("\"a:\\\r\n    b\" c", &["a:b", "c"]),
            ("\"open quote\nnext", &["open quote", "next"]),
        ];
        for (text, words) in cases {
            assert_eq!(super::split_file(text), words, "{text:?}");
        }
    }
}
