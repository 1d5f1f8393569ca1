//! What is wrong with an app, and where.

use std::cell::RefCell;
use std::fmt;

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub severity: Severity,
    place: Place,
    message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The app is refused.
    Fatal,
    /// The app starts, as it would on Tomcat, but a part of it cannot work.
    Fault,
    Warning,
}

/// A file of the app, by its name within the app, and perhaps a line.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Place {
    pub file: String,
    pub line: Option<usize>,
}

impl Problem {
    /// Whether it is fatal, and lies in this file or, for a jar, in one of its entries.
    pub(crate) fn is_fatal_in(&self, file: &str) -> bool {
        self.severity == Severity::Fatal && self.place.file.starts_with(file)
    }
}

impl Place {
    pub fn file(name: impl fmt::Display) -> Place {
        Place { file: name.to_string(), line: None }
    }

    pub fn problem(&self, severity: Severity, message: impl fmt::Display) -> Problem {
        Problem { severity, place: self.clone(), message: message.to_string() }
    }

    pub fn fatal(&self, message: impl fmt::Display) -> Problem {
        self.problem(Severity::Fatal, message)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(out, ", line {line}"))
    }
}

/// One line. Control characters from the app's files are escaped, so that they cannot forge a log entry.
impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        format!("{}: {}", self.place, self.message).chars().try_for_each(|character| match character.is_control() {
            true => write!(out, "{}", character.escape_default()),
            false => write!(out, "{character}"),
        })
    }
}

/// The problems found so far.
#[derive(Default)]
pub(crate) struct Problems(RefCell<Vec<Problem>>);

impl Problems {
    pub fn add(&self, problem: Problem) {
        self.0.borrow_mut().push(problem);
    }

    pub fn absorb(&self, other: Problems) {
        self.0.borrow_mut().extend(other.0.into_inner());
    }

    pub fn any_fatal(&self) -> bool {
        self.0.borrow().iter().any(|problem| problem.severity == Severity::Fatal)
    }

    pub fn into_sorted(self) -> Vec<Problem> {
        let mut problems = self.0.into_inner();
        problems.sort_by_key(|problem| problem.severity);
        problems.dedup();
        problems
    }
}
