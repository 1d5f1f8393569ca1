//! The table of interned strings, which holds them weakly.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::{Name, Obj, Ref, Result, Thread};

/// Open addressing. A hash of zero marks an entry that was never used; one whose string died keeps its hash.
struct Table {
    entries: Vec<(u32, Ref)>,
    used: usize,
    /// The entries whose strings a minor collection may move or free.
    young: Vec<u32>,
}

static TABLE: Mutex<Table> = Mutex::new(Table { entries: Vec::new(), used: 0, young: Vec::new() });

impl Obj {
    /// The canonical string with this one's text.
    pub fn intern(&self) -> Obj {
        // Keyed, because parsers intern names that come from the network.
        static HASHER: LazyLock<std::hash::RandomState> = LazyLock::new(std::hash::RandomState::new);
        let (text, is_utf16) =
            self.with_string_bytes(|bytes, is_utf16| (smallvec::SmallVec::<[u8; 128]>::from_slice(bytes), is_utf16));
        let hash = (HASHER.hash_one(&text[..]) as u32).max(1);
        let mut table = TABLE.lock();
        if table.used * 4 >= table.entries.len() * 3 {
            table.rebuild();
        }
        let same = |other: Ref| Obj::root(other).with_string_bytes(|bytes, wide| wide == is_utf16 && *bytes == *text);
        let index = table.probe(hash, same);
        if table.entries[index].0 == 0 {
            table.set(index, (hash, self.raw()));
            table.used += 1;
        }
        Obj::root(table.entries[index].1)
    }
}

impl Thread {
    pub fn intern_name(&self, name: &Name) -> Result<Obj> {
        Ok(self.new_string_from_name(name)?.intern())
    }
}

impl Table {
    /// The index of the matching entry, or of the unused one where it belongs.
    fn probe(&self, hash: u32, matches: impl Fn(Ref) -> bool) -> usize {
        let mask = self.entries.len() - 1;
        let mut index = hash as usize & mask;
        loop {
            let (seen, string) = self.entries[index];
            if seen == 0 || (seen == hash && !string.is_null() && matches(string)) {
                return index;
            }
            index = (index + 1) & mask;
        }
    }

    fn rebuild(&mut self) {
        let mut live = std::mem::take(&mut self.entries);
        live.retain(|(_, string)| !string.is_null());
        self.used = live.len();
        self.young.clear();
        self.entries = vec![(0, Ref::NULL); (live.len() * 2).next_power_of_two().max(2048)];
        for entry in live {
            let index = self.probe(entry.0, |_| false);
            self.set(index, entry);
        }
    }

    fn set(&mut self, index: usize, entry: (u32, Ref)) {
        self.entries[index] = entry;
        self.young.extend(entry.1.is_young().then_some(index as u32));
    }
}

pub(crate) fn visit(is_minor: bool, visit: &mut dyn FnMut(&mut Ref)) {
    let Table { entries, young, .. } = &mut *TABLE.lock();
    young.retain(|&index| entries[index as usize].1.is_young());
    match is_minor {
        true => young.iter().for_each(|&index| visit(&mut entries[index as usize].1)),
        false => entries.iter_mut().filter(|(_, string)| !string.is_null()).for_each(|(_, string)| visit(string)),
    }
}
