//! Reads the TOML files that operators edit.

use std::io;
use std::path::Path;

use serde::de::DeserializeOwned;

/// Gives the defaults if there is no such file. An error names its line but does not quote it: it may hold a password.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> io::Result<T> {
    let text = match std::fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => return Ok(T::default()),
        Err(error) => return Err(io::Error::other(format!("cannot read {}: {error}", path.display()))),
    };
    toml::from_str(&text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let number = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let key = text.lines().nth(number).and_then(|line| line.rsplit('\r').next()?.split_once('='));
        let key = key.map(|(key, _)| format!("{}: ", key.trim())).unwrap_or_default();
        io::Error::other(format!("{}, line {}: {key}{}", path.display(), number + 1, reworded(error.message())))
    })
}

/// Puts the parser's message into the terms of someone who edits the file.
fn reworded(message: &str) -> String {
    if ["invalid float", "invalid boolean", "string values must be quoted"].iter().any(|it| message.starts_with(it)) {
        return "expected a whole number, true, false, or text in quotes".to_owned();
    }
    let message = message.replace("unknown field", "unknown key").replace("unknown variant", "unknown value");
    message.replace("expected u16", "expected a port from 0 to 65535")
}
