//! Soft, weak, final and phantom references, the same in minor and full collections.
//!
//! Tracing sets reference objects aside instead of following their referents. Once all that is strongly reachable is
//! known, they are settled from the strongest kind to the weakest.

use crate::heap::Roots;
use crate::layout::Ref;
use crate::memory::{load, store};
use crate::shape::{Referent, Strength};

/// The reference objects that a trace has set aside.
pub struct Discovery {
    /// `None` once settling has begun: what only a finalizer can reach is kept whole for it.
    found: Option<Vec<Referent>>,
    /// Soft references last used before this time are cleared.
    soft_deadline: i64,
}

/// What settling needs of a collection.
pub trait Tracer {
    fn discovery(&mut self) -> &mut Discovery;

    /// The object's present address, if the trace has reached it or cannot free it.
    ///
    /// # Safety
    /// `object` is an object as it was before the collection, or a result of this method.
    unsafe fn survivor(&self, object: Ref) -> Option<Ref>;

    /// Stores a survivor in a slot of a survivor.
    ///
    /// # Safety
    /// Both are what the description says.
    unsafe fn write(&mut self, slot: usize, survivor: Ref);

    /// Traces all that a slot leads to.
    ///
    /// # Safety
    /// The slot is in a survivor, and has not been traced.
    unsafe fn keep_alive(&mut self, slot: usize);
}

impl Discovery {
    pub fn new(soft_deadline: i64) -> Discovery {
        Discovery { found: Some(Vec::new()), soft_deadline }
    }

    /// Sets a reference object aside, or returns false if its referent must be traced like any field.
    ///
    /// # Safety
    /// The reference object is intact, and stays where it is until it is settled.
    #[inline(never)]
    pub unsafe fn defer(&mut self, referent: Referent) -> bool {
        let Some(found) = &mut self.found else { return false };
        // SAFETY: the caller's promise.
        let deferred = unsafe { !load::<Ref>(referent.slot).is_null() && !referent.is_strong(self.soft_deadline) };
        if deferred {
            found.push(referent);
        }
        deferred
    }
}

impl Referent {
    /// Whether this is a soft reference in recent use, or a final one that awaits its finalizer.
    ///
    /// # Safety
    /// The reference object is intact.
    pub unsafe fn is_strong(self, soft_deadline: i64) -> bool {
        // SAFETY: the offsets are those of the object's shape.
        unsafe {
            match self.strength {
                Strength::Soft { timestamp_offset } => load::<i64>(self.field(timestamp_offset)) >= soft_deadline,
                Strength::Final { next_offset } => !load::<Ref>(self.field(next_offset)).is_null(),
                Strength::Weak | Strength::Phantom => false,
            }
        }
    }

    fn field(self, offset: u32) -> usize {
        self.holder + offset as usize
    }
}

/// Settles the discovered references and the weak roots, and returns the reference objects to enqueue.
///
/// # Safety
/// The tracer has traced all that is strongly reachable.
pub unsafe fn settle(tracer: &mut impl Tracer, roots: &mut dyn Roots, minor: bool) -> Vec<Ref> {
    let found = tracer.discovery().found.take().unwrap_or_default();
    let mut pending = Vec::new();
    let mut finalizable = Vec::new();
    // SAFETY: each reference object is a survivor, and its referent's slot is handled exactly once.
    unsafe {
        for referent in found.iter().filter(|referent| referent.strength != Strength::Phantom) {
            if !follow(tracer, referent) {
                pending.push(Ref::from_address(referent.holder));
                match referent.strength {
                    Strength::Final { next_offset } => finalizable.push((referent, referent.field(next_offset))),
                    _ => store(referent.slot, Ref::NULL),
                }
            }
        }
        // Only now, so that one finalizable object does not hide another.
        for (referent, next) in finalizable {
            tracer.keep_alive(referent.slot);
            tracer.write(next, Ref::from_address(referent.holder));
        }
        for referent in found.iter().filter(|referent| referent.strength == Strength::Phantom) {
            if !follow(tracer, referent) {
                pending.push(Ref::from_address(referent.holder));
                store(referent.slot, Ref::NULL);
            }
        }
        roots.weak(minor, &mut |root| {
            if !root.is_null() {
                *root = tracer.survivor(*root).unwrap_or(Ref::NULL);
            }
        });
    }
    pending
}

/// Updates a reference whose referent survives, and says whether it does.
unsafe fn follow(tracer: &mut impl Tracer, referent: &Referent) -> bool {
    // SAFETY: as in `settle`.
    unsafe { tracer.survivor(load(referent.slot)).map(|survivor| tracer.write(referent.slot, survivor)).is_some() }
}
