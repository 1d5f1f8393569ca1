//! Seeded choices.

use std::cell::RefCell;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(fastrand::Rng::with_seed(seed).into())
    }

    pub fn chance(&self, percent: usize) -> bool {
        self.up_to(99) < percent
    }

    pub fn up_to(&self, most: usize) -> usize {
        self.0.borrow_mut().usize(..=most)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.up_to(items.len() - 1)].clone()
    }

    /// At most `most` of the items, each once; and at least one, if there is any.
    pub fn some<T: Clone>(&self, items: &[T], most: usize) -> Vec<T> {
        let mut items = items.to_vec();
        self.0.borrow_mut().shuffle(&mut items);
        items.truncate(1 + self.up_to(most - 1));
        items
    }

    /// The text, or else nothing.
    pub fn maybe(&self, percent: usize, text: impl Into<String>) -> String {
        if self.chance(percent) { text.into() } else { String::new() }
    }

    /// Up to `most` texts, joined.
    pub fn repeat(&self, most: usize, mut make: impl FnMut() -> String) -> String {
        (0..self.up_to(most)).map(|_| make()).collect()
    }
}
