//! Writes the log, as text or JSON. An entry belongs to the app that its own or an enclosing span's field `app` names.

use std::fmt::{Debug, Write as _};
use std::io::{self, IsTerminal, Write};

use serde::Deserialize;
use serde_json::{Map, Value};
use serval_servlet::{STANDARD_ERROR, STANDARD_OUTPUT};
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

/// The `[log]` table.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Log {
    level: LogLevel,
    format: Format,
    /// Whether the apps' standard streams and `java.util.logging` go through the log.
    pub capture: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum LogLevel {
    #[serde(alias = "ERROR")]
    Error,
    #[serde(alias = "WARN")]
    Warn,
    #[serde(alias = "INFO")]
    Info,
    #[serde(alias = "DEBUG")]
    Debug,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    #[serde(alias = "TEXT")]
    Text,
    #[serde(alias = "JSON")]
    Json,
}

impl Default for Log {
    fn default() -> Self {
        Log { level: LogLevel::Info, format: Format::Text, capture: true }
    }
}

impl Log {
    pub fn start(self) {
        let level = match self.level {
            LogLevel::Error => Level::ERROR,
            LogLevel::Warn => Level::WARN,
            LogLevel::Info => Level::INFO,
            LogLevel::Debug => Level::DEBUG,
        };
        // What an app prints has no level to be filtered by.
        let printed = [STANDARD_OUTPUT, STANDARD_ERROR].map(|target| (target, Level::INFO));
        // The compiler's back end has several lines for each method.
        let quiet = ["cranelift", "regalloc2"].map(|target| (target, level.min(Level::INFO)));
        let printer =
            Printer { format: self.format, colours: io::stdout().is_terminal() && io::stderr().is_terminal() };
        tracing_subscriber::registry()
            .with(Targets::new().with_default(level).with_targets(printed).with_targets(quiet))
            .with(printer)
            .init();
    }
}

struct Printer {
    format: Format,
    colours: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> tracing_subscriber::Layer<S> for Printer {
    fn on_new_span(&self, attributes: &Attributes, id: &Id, context: Context<S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context.span(id).inspect(|span| span.extensions_mut().insert(fields));
    }

    fn on_event(&self, event: &Event, context: Context<S>) {
        let mut fields = Fields::default();
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            span.extensions().get::<Fields>().inspect(|outer| fields.0.extend(outer.0.clone()));
        }
        event.record(&mut fields);
        let (level, target, mut time) = (*event.metadata().level(), event.metadata().target(), String::new());
        _ = SystemTime.format_time(&mut Writer::new(&mut time));
        let line = match self.format {
            Format::Text => self.text(&time, level, fields.0),
            Format::Json => {
                let stream = [STANDARD_OUTPUT, STANDARD_ERROR].contains(&target).then_some(("logger", target));
                let head = [("timestamp", time.as_str()), ("level", level.as_str())].into_iter().chain(stream);
                fields.0.extend(head.map(|(name, text)| (name.to_owned(), text.into())));
                Value::Object(fields.0).to_string()
            }
        } + "\n";
        // There is nowhere to report that the log cannot be written.
        _ = match target {
            STANDARD_OUTPUT => io::stdout().write_all(line.as_bytes()),
            _ => io::stderr().write_all(line.as_bytes()),
        };
    }
}

impl Printer {
    fn text(&self, time: &str, level: Level, mut fields: Map<String, Value>) -> String {
        let mut line = match (self.colours, level) {
            (true, Level::ERROR) => format!("\x1b[2m{time}\x1b[0m \x1b[31m{level:>5}\x1b[0m "),
            (true, Level::WARN) => format!("\x1b[2m{time}\x1b[0m \x1b[33m{level:>5}\x1b[0m "),
            (true, _) => format!("\x1b[2m{time}\x1b[0m {level:>5} "),
            (false, _) => format!("{time} {level:>5} "),
        };
        for (name, before, after) in [("app", "", ": "), ("logger", "[", "] "), ("message", "", "")] {
            if let Some(Value::String(text)) = fields.remove(name) {
                line += before;
                push_inert(&mut line, text.trim_end());
                line += after;
            }
        }
        fields.iter().for_each(|(name, value)| _ = write!(line, " {name}={value}"));
        line
    }
}

/// Messages may quote clients. Further lines are indented, so that none can pass for an entry of its own, and nothing in
/// them reaches a terminal as a command.
fn push_inert(line: &mut String, mut text: &str) {
    while let Some((at, control)) = text.char_indices().find(|&(_, c)| c.is_control() && c != '\t') {
        *line += &text[..at];
        text = &text[at + control.len_utf8()..];
        let is_parameter = |c: char| c.is_ascii_digit() || c == ';';
        let after_colour = text.strip_prefix('[').and_then(|it| it.trim_start_matches(is_parameter).strip_prefix('m'));
        match (control, after_colour) {
            ('\n', _) => *line += "\n    ",
            ('\x1b', Some(rest)) => text = rest,
            _ => line.push(' '),
        }
    }
    *line += text;
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name().to_owned(), format!("{value:?}").into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}
