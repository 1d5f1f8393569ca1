//! Tells whether two versions of a class differ only in method bodies, and which method of one is which of the other.
//!
//! Compilers name a lambda's body by its place in the class, so that name says nothing about which lambda it is. Two are
//! the same lambda if an unchanged method makes them at the same instruction, or a changed one makes both with equal code.
//! Nothing else is guessed: the others count as removed and added.

mod declarations;
mod listing;

use listing::Listing;

use crate::{ClassFile, Constant, MethodInfo, Name, PoolIndex, flags};

/// How deep lambdas are compared inside one another.
const DEEPEST_LAMBDA: usize = 32;

/// What has become of each method of the newer version, in the order of its file.
pub type Comparison = Vec<Fate>;

/// Each index is that of the method in the older version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Same(usize),
    /// The same code, on other lines.
    Moved(usize),
    Changed(usize),
    /// The body of a lambda that the older version lacks.
    Added,
}

impl Fate {
    pub fn older(self) -> Option<usize> {
        match self {
            Fate::Same(index) | Fate::Moved(index) | Fate::Changed(index) => Some(index),
            Fate::Added => None,
        }
    }
}

/// Fails, with what differs as the rest of a sentence that starts with the class's name, unless only bodies do.
pub fn compare(old: &ClassFile, new: &ClassFile) -> Result<Comparison, String> {
    declarations::compare(old, new)?;
    let (old_code, new_code) = (Listing::of_all(old)?, Listing::of_all(new)?);
    let mut pairing = Pairing { old: &old_code, new: &new_code, fates: vec![Fate::Added; new.methods.len()] };
    for (index, method) in new.methods.iter().enumerate().filter(|(_, method)| !method.is_lambda_body()) {
        let is_namesake = |other: &MethodInfo| other.name == method.name && other.descriptor == method.descriptor;
        // Declarations are compared as text, in which all lone surrogates look alike.
        let older = old.methods.iter().position(is_namesake).ok_or_else(|| format!("has a new method {}", method.name));
        pairing.pair(older?, index)?;
    }
    Ok(pairing.fates)
}

struct Pairing<'a> {
    old: &'a [Listing],
    new: &'a [Listing],
    fates: Comparison,
}

impl Pairing<'_> {
    fn pair(&mut self, old: usize, new: usize) -> Result<(), String> {
        if self.fates[new].older() == Some(old) {
            return Ok(());
        }
        if !self.are_free(old, new) {
            return Err("has lambdas that cannot be told apart".to_owned());
        }
        let (before, after) = (&self.old[old], &self.new[new]);
        if before.text == after.text {
            self.fates[new] = if before.lines == after.lines { Fate::Same(old) } else { Fate::Moved(old) };
            return before.lambdas.iter().zip(&after.lambdas).try_for_each(|(&old, &new)| self.pair(old, new));
        }
        self.fates[new] = Fate::Changed(old);
        for &new in &after.lambdas {
            if let Some(&old) =
                before.lambdas.iter().find(|&&old| self.are_free(old, new) && self.are_equal(old, new, 0))
            {
                self.pair(old, new)?;
            }
        }
        Ok(())
    }

    fn are_free(&self, old: usize, new: usize) -> bool {
        self.fates[new] == Fate::Added && self.fates.iter().all(|fate| fate.older() != Some(old))
    }

    /// With the lambdas that they make.
    fn are_equal(&self, old: usize, new: usize, depth: usize) -> bool {
        let (before, after) = (&self.old[old], &self.new[new]);
        depth < DEEPEST_LAMBDA
            && before.text == after.text
            && before.lambdas.iter().zip(&after.lambdas).all(|(&old, &new)| self.are_equal(old, new, depth + 1))
    }
}

impl MethodInfo {
    /// By the names that javac, ecj and kotlinc give.
    pub fn is_lambda_body(&self) -> bool {
        self.flags & flags::PRIVATE != 0
            && self.code.is_some()
            && (self.name.starts_with(b"lambda$") || self.name.windows(7).any(|part| part == b"$lambda"))
    }
}

impl ClassFile {
    /// The bytes of this class with some of its `Utf8` constants replaced.
    pub fn with_names(&self, replace: impl Fn(&Name) -> Option<Name>) -> Vec<u8> {
        let (file, mut bytes, mut copied) = (self.pool.file(), Vec::new(), 0);
        for index in 0..self.pool.len() {
            if let Some(Constant::Utf8(old)) = self.pool.get(PoolIndex(index as u16))
                && let Some(new) = replace(&old)
            {
                let length_at = self.pool.file.range_of(&old).start as usize - 2;
                bytes.extend([&file[copied..length_at], &(new.len() as u16).to_be_bytes(), &new].concat());
                copied = length_at + 2 + old.len();
            }
        }
        [&bytes, &file[copied..]].concat()
    }
}
