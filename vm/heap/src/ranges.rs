//! A set of free address ranges, with best-fit allocation.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct FreeRanges {
    ends_by_start: BTreeMap<usize, usize>,
    by_length: BTreeSet<(usize, usize)>,
    bytes: usize,
}

impl FreeRanges {
    /// Takes `bytes` from the start of the smallest range that has them.
    pub fn take(&mut self, bytes: usize) -> Option<Range<usize>> {
        let found = self.best_fit(bytes)?;
        self.remove(&found);
        if found.len() > bytes {
            self.insert(found.start + bytes..found.end);
        }
        Some(found.start..found.start + bytes)
    }

    pub fn best_fit(&self, bytes: usize) -> Option<Range<usize>> {
        self.by_length.range((bytes, 0)..).next().map(|&(length, start)| start..start + length)
    }

    /// Adds a range, and returns it joined with its free neighbours.
    pub fn insert(&mut self, mut range: Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.ends_by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.remove(&(start..end));
            range.start = start;
        }
        if let Some(&end) = self.ends_by_start.get(&range.end) {
            self.remove(&(range.end..end));
            range.end = end;
        }
        self.ends_by_start.insert(range.start, range.end);
        self.by_length.insert((range.len(), range.start));
        self.bytes += range.len();
        range
    }

    /// Removes a range exactly as `insert` or `best_fit` returned it.
    pub fn remove(&mut self, range: &Range<usize>) {
        self.ends_by_start.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
        self.bytes -= range.len();
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Range<usize>> + use<> {
        std::mem::take(self).ends_by_start.into_iter().map(|(start, end)| start..end)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
