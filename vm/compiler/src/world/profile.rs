//! What the interpreter has resolved and counted at each instruction.

use std::sync::atomic::Ordering::Relaxed;

use serval_runtime::interpreter::{Receivers, Site};

use super::{Field, Method, World};
use crate::ir::{ClassId, ObjectId};

pub struct CallSite {
    pub target: Method,
    /// A last argument that the bytecode does not pass.
    pub appendix: Option<ObjectId>,
}

/// The classes of the objects that an instruction has worked on.
pub struct SeenClasses {
    /// With their counts, the most frequent first.
    pub classes: Vec<(ClassId, u32)>,
    pub others: u32,
    pub has_null: bool,
}

/// Nothing is known.
impl Default for SeenClasses {
    fn default() -> SeenClasses {
        SeenClasses { classes: vec![], others: 1, has_null: true }
    }
}

impl World<'_> {
    fn site<T>(&self, method: Method, bci: u16, read: impl FnOnce(Site) -> T) -> T {
        self.inside(|| read(method.inner.site(bci)))
    }

    /// For a branch, how often it was taken and not taken; for a switch, its default and then each case.
    pub fn way_counts(&self, method: Method, bci: u16) -> Vec<u32> {
        self.site(method, bci, |site| match site {
            Site::Branch { taken, not_taken } => vec![taken, not_taken],
            Site::Switch(mut counts) => {
                counts.rotate_right(1);
                counts.into_iter().map(u32::from).collect()
            }
            _ => vec![],
        })
    }

    pub fn field_at(&self, method: Method, bci: u16) -> Option<Field> {
        self.site(method, bci, |site| {
            if let Site::Field(field) = site { Some(self.field(field, method.inner.class)) } else { None }
        })
    }

    /// The class that an instruction makes or tests for.
    pub fn class_at(&self, method: Method, bci: u16) -> Option<ClassId> {
        self.site(method, bci, |site| match site {
            Site::New(class) | Site::TypeTest { class, .. } => Some(self.meet_through(class, method.inner.class)),
            _ => None,
        })
    }

    pub fn call_at(&self, method: Method, bci: u16) -> Option<CallSite> {
        self.site(method, bci, |site| {
            let (target, appendix) = match site {
                Site::DirectCall(target) | Site::VirtualCall { method: target, .. } => (target, None),
                Site::LinkedCall(linked) => (linked.target, linked.appendix.and_then(|appendix| appendix.get())),
                _ => return None,
            };
            let appendix = appendix.map(|appendix| self.intern(appendix, method.holder(), 0));
            Some(CallSite { target: self.linked(target, method.inner.class)?, appendix })
        })
    }

    pub fn seen_classes(&self, method: Method, bci: u16) -> SeenClasses {
        self.site(method, bci, |site| match site {
            Site::VirtualCall { receivers: seen, .. } | Site::TypeTest { operands: seen, .. } => {
                let Receivers { classes, others, saw_null } = seen;
                let classes = classes.into_iter().map(|(class, count)| (self.meet(class, true), count)).collect();
                SeenClasses { classes, others, has_null: saw_null }
            }
            _ => SeenClasses::default(),
        })
    }

    /// Whether one of the method's handlers has run.
    pub fn has_caught(&self, method: Method) -> bool {
        method.inner.quickened().has_caught.load(Relaxed)
    }
}
