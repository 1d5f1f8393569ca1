//! Questions about an app's classes, answered from their summaries.

use std::collections::{BTreeMap, HashSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::class_summary::ClassSummary;
use crate::files::Library;

/// The supertypes within the Servlet API, which no app brings itself, without the package's first name.
const API_SUPERTYPES: [(&str, &str); 7] = [
    ("servlet.http.HttpServlet", "servlet.GenericServlet"),
    ("servlet.GenericServlet", "servlet.Servlet"),
    ("servlet.GenericServlet", "servlet.ServletConfig"),
    ("servlet.http.HttpFilter", "servlet.GenericFilter"),
    ("servlet.GenericFilter", "servlet.Filter"),
    ("servlet.GenericFilter", "servlet.FilterConfig"),
    ("servlet.jsp.HttpJspPage", "servlet.Servlet"),
];

/// The classes that an app can load from its own class path and from `lib/`.
pub(crate) struct Index<'a> {
    classes: FxHashMap<&'a str, (&'a ClassSummary, &'a Library)>,
}

/// Classes that one jar or folder hides in another.
#[derive(Debug, Clone, PartialEq)]
pub struct Duplicate {
    pub winner: String,
    pub shadowed: String,
    pub classes: Vec<String>,
}

impl<'a> Index<'a> {
    pub fn new(own: &'a [Library], common: &'a [Library]) -> Self {
        let all =
            own.iter().chain(common).flat_map(|library| library.contents.classes.iter().map(move |it| (it, library)));
        let mut classes = FxHashMap::default();
        classes.reserve(own.iter().chain(common).map(|library| library.contents.classes.len()).sum());
        // Backwards, so that the first on the class path stays.
        classes.extend(all.rev().map(|found| (found.0.name.as_str(), found)));
        Index { classes }
    }

    pub fn get(&self, name: &str) -> Option<(&'a ClassSummary, &'a Library)> {
        self.classes.get(name).copied()
    }

    /// Whether any supertype of the class, however distant, passes `test`.
    pub fn has_supertype(&self, name: &'a str, test: impl Fn(&str) -> bool) -> bool {
        let (mut waiting, mut seen) = (vec![name], HashSet::new());
        while let Some(next) = waiting.pop() {
            for supertype in self.get(next).iter().flat_map(|(class, _)| class.supertypes.iter()) {
                if test(supertype) {
                    return true;
                } else if seen.insert(supertype) {
                    waiting.push(supertype);
                }
            }
        }
        false
    }

    pub fn hierarchy(&self) -> Hierarchy<'a> {
        let mut subtypes: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
        for (&name, (class, _)) in &self.classes {
            class.supertypes.iter().for_each(|supertype| subtypes.entry(supertype).or_default().push(name));
        }
        Hierarchy { subtypes }
    }
}

/// The direct subtypes of each type.
pub(crate) struct Hierarchy<'a> {
    subtypes: FxHashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Hierarchy<'a> {
    /// The classes that extend or implement one of `types`, however distantly.
    pub fn descendants(&self, types: &[String]) -> FxHashSet<&'a str> {
        let (mut waiting, mut found) = (types.to_vec(), FxHashSet::default());
        while let Some(next) = waiting.pop() {
            for &subtype in self.subtypes.get(next.as_str()).into_iter().flatten() {
                if found.insert(subtype) {
                    waiting.push(subtype.to_owned());
                }
            }
            if let Some((first @ ("jakarta" | "javax"), rest)) = next.split_once('.') {
                let within_api = API_SUPERTYPES.iter().filter(|(_, supertype)| *supertype == rest);
                waiting.extend(within_api.map(|(subtype, _)| format!("{first}.{subtype}")));
            }
        }
        found
    }
}

pub(crate) fn duplicates(libraries: &[Library]) -> Vec<Duplicate> {
    let mut winners: FxHashMap<&str, usize> = FxHashMap::default();
    let mut hidden: BTreeMap<(usize, usize), Vec<String>> = BTreeMap::new();
    for (position, library) in libraries.iter().enumerate() {
        for class in &library.contents.classes {
            let winner = *winners.entry(&class.name).or_insert(position);
            if winner != position {
                hidden.entry((winner, position)).or_default().push(class.name.clone());
            }
        }
    }
    let label = |position: usize| libraries[position].label.clone();
    let duplicate =
        |((winner, shadowed), classes)| Duplicate { winner: label(winner), shadowed: label(shadowed), classes };
    hidden.into_iter().map(duplicate).collect()
}
