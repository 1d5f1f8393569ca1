//! `conf/catalina.properties`. The operator's own entries become system properties, as on Tomcat.

use std::str::Chars;

use super::{REMEDY, is_listed};
use crate::problem::{Place, Problems};

pub(super) const FILE: &str = "conf/catalina.properties";

/// With these prefixes a property can restrict Tomcat, or a job of the JDK's that Serval does itself, such as TLS.
const RESTRICTING: &str = "jdk. java.security. javax.net.ssl. javax.xml. https. com.sun.jndi. \
                           org.apache.catalina. org.apache.coyote. org.apache.tomcat. tomcat.util.http.";

/// The stock entries that only tune Tomcat, or serve a security manager.
const TUNING: &str = "tomcat.util.scan. tomcat.util.buf. package.access package.definition";

const LOADERS: &str = "common.loader server.loader shared.loader";
const STOCK_CLASS_PATH: &str =
    "${catalina.base}/lib ${catalina.base}/lib/*.jar ${catalina.home}/lib ${catalina.home}/lib/*.jar";

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

/// Gives the entries to set, in their order, and reports those that would not be in force.
pub(super) fn read(bytes: &[u8], problems: &Problems) -> Vec<(String, String)> {
    let mut own = Vec::new();
    for (line, text) in logical_lines(bytes) {
        let refuse = |message: String| problems.add(Place { file: FILE.to_owned(), line: Some(line) }.fatal(message));
        let Some((name, value)) = entry(&text) else {
            refuse("\\u must be followed by four hexadecimal digits".to_owned());
            continue;
        };
        let has_prefix = |prefixes: &str| prefixes.split_whitespace().any(|prefix| name.starts_with(prefix));
        if is_listed(LOADERS, &name) {
            // A jar there may bring an initializer that guards every app.
            let mut places = value.split(',').map(|place| place.trim().trim_matches('"'));
            if let Some(place) = places.find(|place| !place.is_empty() && !is_listed(STOCK_CLASS_PATH, place)) {
                refuse(format!("{name} has {place}, which Serval would not load; move its files into lib/"));
            }
        } else if has_prefix(TUNING) || name.ends_with(".jarsToSkip") || name.is_empty() {
            continue;
        } else if has_prefix(RESTRICTING) || name.contains('=') {
            refuse(format!("the property {name} would not be in force. {REMEDY}"));
        } else {
            own.push((name, value));
        }
    }
    own
}

/// The entries of a file for `java.util.Properties`, each joined into one line, with the number of its first.
fn logical_lines(bytes: &[u8]) -> Vec<(usize, String)> {
    let latin_1 = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).iter().copied().map(char::from);
    let text = latin_1.collect::<String>().replace("\r\n", "\n");
    let mut entries: Vec<(usize, String)> = Vec::new();
    let mut continues = false;
    for (index, line) in text.split(['\r', '\n']).map(|line| line.trim_start_matches(BLANKS)).enumerate() {
        let entry = match entries.last_mut() {
            Some((_, entry)) if continues => entry,
            _ if line.is_empty() || line.starts_with(['#', '!']) => continue,
            _ => &mut entries.push_mut((index + 1, String::new())).1,
        };
        continues = line.chars().rev().take_while(|&it| it == '\\').count() % 2 == 1;
        entry.push_str(&line[..line.len() - usize::from(continues)]);
    }
    entries
}

fn entry(line: &str) -> Option<(String, String)> {
    let mut is_escaped = false;
    let ends_name = |character: char| {
        let ends = !is_escaped && (BLANKS.contains(&character) || "=:".contains(character));
        is_escaped = !is_escaped && character == '\\';
        ends
    };
    let (name, rest) = line.split_at(line.find(ends_name).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS);
    unescape(name).zip(unescape(value))
}

fn unescape(text: &str) -> Option<String> {
    let mut units = Vec::new();
    let mut rest = text.chars();
    while let Some(character) = rest.next() {
        units.push(if character == '\\' { escaped_unit(&mut rest)? } else { character as u16 });
    }
    Some(String::from_utf16_lossy(&units))
}

fn escaped_unit(rest: &mut Chars) -> Option<u16> {
    let character = match rest.next()? {
        'u' => return (0..4).try_fold(0, |unit, _| Some(unit << 4 | rest.next()?.to_digit(16)? as u16)),
        't' => '\t',
        'n' => '\n',
        'r' => '\r',
        'f' => '\x0c',
        other => other,
    };
    Some(character as u16)
}
