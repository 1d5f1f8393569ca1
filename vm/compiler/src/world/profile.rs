//! What the interpreter has resolved and counted at each instruction.

use std::sync::atomic::Ordering::Relaxed;

use serval_runtime::Class;
use serval_runtime::interpreter::{Receivers, Site};

use super::questions::{Answer, Reply};
use super::{Field, Id, Method, Topic, World};
use crate::ir::{ClassId, Literal, ObjectId};

pub struct CallSite {
    pub target: Method,
    /// A last argument that the bytecode does not pass.
    pub appendix: Option<ObjectId>,
}

impl Answer for CallSite {
    fn reply(&self) -> Reply {
        Reply::new(Some(self.target.into()), self.appendix.map(Id::Object), 0)
    }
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

    fn ask_site<T: Answer>(
        &self,
        topic: fn(u16) -> Topic<'static>,
        method: Method,
        bci: u16,
        read: impl FnOnce(Site) -> Option<T>,
    ) -> Option<T> {
        self.ask(topic(bci), &[method.into()], || self.site(method, bci, read))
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
        let field = self.resolved_field(method, bci)?;
        let constant = field.inner.is_static().then(|| self.static_at(method, bci)).flatten();
        Some(Field { constant, stamp: self.declared_stamp(field.inner.class, &field.inner.descriptor), ..field })
    }

    pub(super) fn resolved_field(&self, method: Method, bci: u16) -> Option<Field> {
        self.ask_site(Topic::FieldAt, method, bci, |site| {
            if let Site::Field(field) = site { Some(self.field(field, method.inner.class)) } else { None }
        })
    }

    pub(super) fn static_at(&self, method: Method, bci: u16) -> Option<Literal> {
        self.ask_site(Topic::StaticAt, method, bci, |site| {
            if let Site::Field(field) = site { self.static_constant(field) } else { None }
        })
    }

    /// The class that an instruction makes or tests for.
    pub fn class_at(&self, method: Method, bci: u16) -> Option<ClassId> {
        self.ask_site(Topic::ClassAt, method, bci, |site| match site {
            Site::New(class) | Site::TypeTest { class, .. } => Some(self.meet_through(class, method.inner.class)),
            _ => None,
        })
    }

    pub fn call_at(&self, method: Method, bci: u16) -> Option<CallSite> {
        self.ask_site(Topic::CallAt, method, bci, |site| {
            let (target, appendix) = match site {
                Site::DirectCall(target) | Site::VirtualCall { method: target, .. } => (target, None),
                Site::LinkedCall(linked) => (linked.target, linked.appendix.and_then(|appendix| appendix.get())),
                _ => return None,
            };
            let appendix = appendix.map(|appendix| self.intern(appendix, method.holder().into(), 0));
            Some(CallSite { target: self.linked(target, method.inner.class)?, appendix })
        })
    }

    pub fn seen_classes(&self, method: Method, bci: u16) -> SeenClasses {
        let meet = |(class, count): (&'static Class, u32)| {
            let id = self.meet(class, true);
            if self.has_journal() {
                self.note_if_used(Topic::Seen { bci, kin: class.kin() }, method.into(), id);
            }
            (id, count)
        };
        self.site(method, bci, |site| {
            receivers(site).map_or_else(SeenClasses::default, |Receivers { classes, others, saw_null }| SeenClasses {
                classes: classes.into_iter().map(meet).collect(),
                others,
                has_null: saw_null,
            })
        })
    }

    /// The class that most probably takes the place of one which another world's profile showed. A profile in shared code
    /// still shows an app's former generation, so there the newest tenant comes first.
    pub(super) fn class_like_seen(&self, method: Method, bci: u16, kin: u32) -> Option<ClassId> {
        self.site(method, bci, |site| {
            let (seen, tenant) = (receivers(site).map_or(vec![], |it| it.classes), self.root.class.loader.tenant_id());
            let is_candidate = |class: &&Class| {
                let is_neighbour = tenant.is_some() && class.may_be_buried_under(self.root.class);
                class.is_linked() && !is_neighbour && !self.journal.borrow().has(ClassId(class.address()).into())
            };
            let rank =
                |class: &&Class| (class.loader.tenant_id(), seen.iter().any(|it| it.0 == *class), class.loader.id);
            Class::of_kin(kin).into_iter().filter(is_candidate).max_by_key(rank).map(|class| self.meet(class, true))
        })
    }

    /// Whether one of the method's handlers has run.
    pub fn has_caught(&self, method: Method) -> bool {
        method.inner.quickened().has_caught.load(Relaxed)
    }
}

fn receivers(site: Site) -> Option<Receivers> {
    match site {
        Site::VirtualCall { receivers: seen, .. } | Site::TypeTest { operands: seen, .. } => Some(seen),
        _ => None,
    }
}
