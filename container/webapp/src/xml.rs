//! XML files as descriptors use them: namespaces are ignored, text is trimmed, and each complaint has its line.
//!
//! Nothing is ever fetched: neither a DTD nor an external entity.

use std::fmt::Display;
use std::io::{BufRead, Read};
use std::str::FromStr;

use encoding_rs::Encoding;
use quick_xml::encoding::DecodingReader;
use quick_xml::events::Event;
use roxmltree::{Document, Node, ParsingOptions};

use crate::model::Parameters;
use crate::placeholders::{Properties, expand, unresolved};
use crate::problem::{Place, Problems, Severity};

/// The tree parser recurses, and no descriptor comes near this.
const MAX_DEPTH: usize = 64;

/// An unknown element or attribute with one of these in its name is most likely a misspelt or misplaced protection.
const PROTECTIVE_WORDS: [&str; 9] =
    ["secur", "constrain", "auth", "login", "filter", "deny", "http-method", "httponly", "samesite"];

/// Elements that protect nothing, and are often found under the wrong parent.
const HARMLESS_ELEMENTS: [&str; 2] = ["load-on-startup", "async-supported"];

pub(crate) fn sounds_protective(name: &str) -> bool {
    let name = name.to_lowercase();
    PROTECTIVE_WORDS.iter().any(|word| name.contains(word))
}

#[derive(Clone, Copy)]
pub(crate) struct Element<'a> {
    node: Node<'a, 'a>,
    file: &'a File<'a>,
}

struct File<'a> {
    name: &'a str,
    line_starts: Vec<usize>,
    properties: Properties<'a>,
    problems: &'a Problems,
}

/// Hands the root element, which must be named `root`, to `read`. Gives `None` for a file that has no such root.
pub(crate) fn parse<T>(
    name: &str,
    bytes: &[u8],
    root: &str,
    properties: Properties,
    problems: &Problems,
    read: impl FnOnce(Element) -> T,
) -> Option<T> {
    let refuse = |line, message: String| problems.add(Place { file: name.to_owned(), line: Some(line) }.fatal(message));
    let text = decode(bytes).map_err(|(line, message)| refuse(line, message)).ok()?;
    let text = declare_schema_prefix(text);
    let line_starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(&text, options)
        .map_err(|error| {
            let line = match error {
                roxmltree::Error::UnclosedRootNode | roxmltree::Error::UnexpectedEndOfStream => text.lines().count(),
                _ => error.pos().row as usize,
            };
            refuse(line, format!("malformed XML: {error}"));
        })
        .ok()?;
    if let Some(line) = line_of_attribute_list(&text[..document.root_element().range().start]) {
        refuse(
            line,
            "<!ATTLIST> is not supported, and is not skipped; write its defaults into the elements".to_owned(),
        );
        return None;
    }
    let file = File { name, line_starts, properties, problems };
    let element = Element { node: document.root_element(), file: &file };
    if element.name() != root {
        element.refuse(format!("the root element is <{}>; expected <{root}>", element.name()));
        return None;
    }
    Some(read(element))
}

/// The text of the file, in the encoding that its byte order mark or declaration gives, or else a line and a cause.
fn decode(bytes: &[u8]) -> Result<String, (usize, String)> {
    let mut reader = quick_xml::Reader::from_reader(DecodingReader::new(bytes));
    let mut decoder = DecodingReader::new(bytes);
    let mut text = Vec::new();
    if let Ok(Event::Decl(declaration)) = reader.read_event_into(&mut Vec::new())
        && let Some(name) = declaration.encoding()
    {
        let encoding = name.ok().and_then(|name| encoding_named(&name));
        let encoding = encoding.ok_or((1, "the XML declaration names an unknown encoding".to_owned()))?;
        decoder.read_until(b'>', &mut text).map_err(|error| (1, error.to_string()))?;
        decoder.set_encoding(encoding);
    }
    if decoder.read_to_end(&mut text).is_err() {
        let encoding = decoder.encoding();
        let (lossy, ..) = encoding.decode(bytes);
        let line = lossy.lines().position(|line| line.contains('\u{fffd}')).unwrap_or(0) + 1;
        let remedy = "save the file in that encoding, or name its real one in <?xml version=\"1.0\" encoding=\"...\"?>";
        return Err((line, format!("the text is not valid {}; {remedy}", encoding.name())));
    }
    let text = String::from_utf8(text).map_err(|error| (1, error.to_string()))?;
    check_depth(&text)?;
    Ok(text)
}

/// Java has its own spellings, such as `ISO8859_1` and `EUC_JP`.
fn encoding_named(name: &str) -> Option<&'static Encoding> {
    Encoding::for_label(name.as_bytes()).or_else(|| Encoding::for_label(name.replace('_', "-").as_bytes()))
}

/// Tomcat reads without regard to namespaces, so many files use `xsi:` without declaring it.
fn declare_schema_prefix(mut text: String) -> String {
    let mut reader = quick_xml::Reader::from_str(&text);
    let end_of_name = loop {
        let start = reader.buffer_position() as usize;
        match reader.read_event() {
            Ok(Event::Start(root) | Event::Empty(root)) if !root.contains("xmlns:xsi") => {
                break start + "<".len() + root.name().as_ref().len();
            }
            Ok(Event::Start(_) | Event::Empty(_) | Event::Eof) | Err(_) => return text,
            Ok(_) => {}
        }
    };
    if text.contains("xsi:") && text.is_char_boundary(end_of_name) {
        text.insert_str(end_of_name, " xmlns:xsi='http://www.w3.org/2001/XMLSchema-instance'");
    }
    text
}

/// Such a declaration gives attributes their defaults, which the parser would drop.
fn line_of_attribute_list(prolog: &str) -> Option<usize> {
    let doctype = prolog.find("<!DOCTYPE")?;
    let at = doctype + prolog[doctype..].find("ATTLIST")?;
    Some(prolog[..at].matches('\n').count() + 1)
}

fn check_depth(text: &str) -> Result<(), (usize, String)> {
    let mut reader = quick_xml::Reader::from_str(text);
    let mut depth = 0usize;
    while depth <= MAX_DEPTH {
        match reader.read_event() {
            Ok(Event::Start(_)) => depth += 1,
            Ok(Event::End(_)) => depth = depth.saturating_sub(1),
            Ok(Event::Eof) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
    }
    let line = text.bytes().take(reader.buffer_position() as usize).filter(|&byte| byte == b'\n').count() + 1;
    Err((line, format!("elements are nested more than {MAX_DEPTH} deep")))
}

impl<'a> Element<'a> {
    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    pub fn place(self) -> Place {
        let line = self.file.line_starts.partition_point(|&start| start <= self.node.range().start) + 1;
        Place { file: self.file.name.to_owned(), line: Some(line) }
    }

    pub fn refuse(self, message: impl Display) {
        self.file.problems.add(self.place().fatal(message));
    }

    pub fn warn(self, message: impl Display) {
        self.file.problems.add(self.place().problem(Severity::Warning, message));
    }

    /// The child elements, without those that only describe their parent.
    pub fn children(self) -> impl Iterator<Item = Element<'a>> {
        self.all_children().filter(|child| !matches!(child.name(), "description" | "display-name" | "icon"))
    }

    fn all_children(self) -> impl Iterator<Item = Element<'a>> {
        self.node.children().filter(Node::is_element).map(move |node| Element { node, file: self.file })
    }

    pub fn named(self, name: &str) -> impl Iterator<Item = Element<'a>> {
        self.all_children().filter(move |child| child.name() == name)
    }

    /// The child that may occur once.
    pub fn child(self, name: &str) -> Option<Element<'a>> {
        let mut found = self.named(name);
        let first = found.next();
        if let Some(second) = found.next() {
            second.refuse(format!("<{}> may have only one <{name}>", self.name()));
        }
        first
    }

    /// Reports children that are not among the space-separated `known` names. One that sounds protective is fatal.
    pub fn expect_children(self, known: &str, severity: Severity) {
        for child in self.children().filter(|child| !known.split(' ').any(|name| name == child.name())) {
            let (name, parent, known) = (child.name(), self.name(), known.replace(' ', ", "));
            if HARMLESS_ELEMENTS.contains(&name) {
                child.warn(format!("<{name}> has no meaning in <{parent}> and is ignored"));
                continue;
            }
            let message = format!("unknown element <{name}> in <{parent}>; expected one of {known}");
            let severity = if sounds_protective(name) { Severity::Fatal } else { severity };
            self.file.problems.add(child.place().problem(severity, message));
        }
    }

    /// Reports each placeholder without a value, here and below. A rule with one would silently match nothing.
    pub fn expect_resolved(self, severity: Severity) {
        for text in self.attributes_except(&[]).values().chain([&self.text()]) {
            self.report_unresolved(text, severity);
        }
        let is_label = |child: &Element| matches!(child.name(), "web-resource-name" | "realm-name" | "comment");
        self.children().filter(|child| !is_label(child)).for_each(|child| child.expect_resolved(severity));
    }

    /// An attribute that may protect the app, so that a placeholder in it must have a value.
    pub fn resolved_attribute(self, name: &str) -> Option<String> {
        self.attribute(name).inspect(|value| self.report_unresolved(value, Severity::Fatal))
    }

    pub fn report_unresolved(self, text: &str, severity: Severity) {
        if let Some(name) = unresolved(text) {
            let message = format!("${{{name}}} in <{}> has no value; set it with -D{name}=...", self.name());
            self.file.problems.add(self.place().problem(severity, message));
        }
    }

    pub fn text(self) -> String {
        let text: String = self.node.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
        expand(text.trim(), self.file.properties)
    }

    pub fn text_of(self, name: &str) -> Option<String> {
        self.child(name).map(Element::text)
    }

    pub fn texts_of(self, name: &str) -> Vec<String> {
        self.named(name).map(Element::text).collect()
    }

    /// The text of a child that must be there and must not be empty.
    pub fn required(self, name: &str) -> Option<String> {
        let text = self.text_of(name).filter(|text| !text.is_empty());
        if text.is_none() {
            self.refuse(format!("<{}> needs a <{name}>", self.name()));
        }
        text
    }

    pub fn number<T: FromStr>(self) -> Option<T> {
        self.parse_number(&format!("<{}>", self.name()), &self.text())
    }

    fn parse_number<T: FromStr>(self, subject: &str, text: &str) -> Option<T> {
        let number = text.parse().ok();
        if number.is_none() {
            self.refuse(format!("{subject} is \"{text}\"; expected a whole number within its range"));
        }
        number
    }

    pub fn number_of<T: FromStr>(self, name: &str) -> Option<T> {
        self.child(name)?.number()
    }

    /// The value that stands beside the element's text in `choices`, whatever the text's case.
    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        self.choose(&format!("<{}>", self.name()), &self.text(), choices)
    }

    pub fn choose<T: Copy>(self, subject: &str, text: &str, choices: &[(&str, T)]) -> Option<T> {
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        if found.is_none() {
            let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
            self.refuse(format!("{subject} is \"{text}\"; expected one of {}", names.join(", ")));
        }
        found.map(|&(_, value)| value)
    }

    pub fn flag_of(self, name: &str) -> Option<bool> {
        self.child(name)?.choice(FLAGS)
    }

    pub fn attribute(self, name: &str) -> Option<String> {
        self.node.attribute(name).map(|value| expand(value, self.file.properties))
    }

    pub fn required_attribute(self, name: &str) -> Option<String> {
        let value = self.attribute(name);
        if value.is_none() {
            self.refuse(format!("<{}> needs the attribute {name}", self.name()));
        }
        value
    }

    pub fn number_attribute<T: FromStr>(self, name: &str) -> Option<T> {
        self.parse_number(name, self.attribute(name)?.trim())
    }

    pub fn flag_attribute(self, name: &str) -> Option<bool> {
        self.choose(name, self.attribute(name)?.trim(), FLAGS)
    }

    /// Refuses a class in place of the one of Tomcat's that Serval has the equal of.
    pub fn expect_standard_class(self, attribute: &str, simple_name: &str) {
        let is_standard =
            |class: &String| class.starts_with("org.apache.") && class.ends_with(&format!(".{simple_name}"));
        if let Some(class) = self.attribute(attribute).filter(|class| !is_standard(class)) {
            self.refuse(format!("the class {class} of <{}> is not supported, and is not skipped", self.name()));
        }
    }

    pub fn attributes_except(self, names: &[&str]) -> Parameters {
        let wanted = self.node.attributes().filter(|it| it.namespace().is_none() && !names.contains(&it.name()));
        wanted.map(|it| (it.name().to_owned(), expand(it.value(), self.file.properties))).collect()
    }
}

const FLAGS: &[(&str, bool)] =
    &[("true", true), ("false", false), ("yes", true), ("no", false), ("1", true), ("0", false)];
