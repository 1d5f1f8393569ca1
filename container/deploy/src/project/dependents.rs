//! Which sources a change of declarations can reach.
//!
//! A source knows a class of the project only by naming it, or by naming another that knows it. So the words in the
//! sources give a safe answer, even for an inlined constant, of which a class file may keep no trace.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use crate::contents::Contents;

/// The `changed` sources, which may have been deleted, with all that may depend on them. `declared` gives the names of a
/// source's top-level classes. `None` if it cannot be told.
pub(super) fn of<'a>(
    changed: Vec<&'a String>,
    sources: &'a Contents,
    declared: impl Fn(&str) -> Vec<String>,
) -> Option<BTreeSet<&'a String>> {
    let texts = sources.iter().map(|(name, source)| Some((name, fs::read(&source.path).ok()?)));
    let texts: Vec<_> = texts.collect::<Option<_>>()?;
    let mut users: HashMap<&[u8], Vec<&String>> = HashMap::new();
    for (name, text) in &texts {
        text.split(|byte| !is_in_word(byte)).for_each(|word| users.entry(word).or_default().push(name));
    }
    let (mut found, mut pending) = (BTreeSet::from_iter(changed.clone()), changed);
    while let Some(source) = pending.pop() {
        for class in declared(source) {
            // Another name has several spellings.
            class.as_bytes().iter().all(is_in_word).then_some(())?;
            pending.extend(users.remove(class.as_bytes()).into_iter().flatten().filter(|user| found.insert(user)));
        }
    }
    Some(found)
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}
