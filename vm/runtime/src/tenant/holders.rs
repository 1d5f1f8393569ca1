//! Finding what holds a tenant, and which of its threads only it holds.

use std::collections::BTreeSet;
use std::fmt;

use super::Tenant;
use super::graph::{self, Edge, ROOT, Search, is_anchored};
use crate::object::{global, raw};
use crate::{Class, Field, KnownField, Obj, Ref, Thread, classes, vm};

/// More are found once these are gone.
const MOST_HOLDS: usize = 512;

pub static THREAD_TARGET: KnownField<Option<Obj>> = KnownField::new("java/lang/Thread", "target");

/// A path from a root to an object, class or loader of a tenant.
pub struct Hold {
    /// What holds the first step's holder, unless that is a class with a static field.
    pub root: Option<String>,
    pub steps: Vec<Step>,
    pub target: Obj,
    /// Whether the path lies wholly in the JDK's own state, and not in data that some library may want.
    pub is_in_jdk: bool,
}

pub struct Step {
    pub holder: Obj,
    pub link: Link,
}

#[derive(Clone, Copy)]
pub enum Link {
    /// For a static field, the holder is the class.
    Field(&'static Field),
    Element(usize),
    /// From an object to its class, or from a class to its loader's constants and other classes.
    Metadata,
}

impl Tenant {
    /// The references into this tenant from outside it, each with a shortest path to it.
    pub fn holds(&self, thread: &Thread) -> Vec<Hold> {
        graph::prepare();
        let target_offset = THREAD_TARGET.offset();
        thread.stop_world(|threads| {
            let (mut search, mut roots) = (Search::new(self), vec!["the JDK".to_owned()]);
            let root = |roots: &[String], to: Ref| Edge { from: ROOT, slot: roots.len() - 1, to };
            let storages = vm().classes.storages();
            let jdk_arenas: rustc_hash::FxHashSet<_> = storages
                .iter()
                .filter(|(_, loader)| loader.is_builtin)
                .map(|(storage, _)| storage.arena.id())
                .collect();

            // First the JDK's own state: what its statics and the threads' own fields lead to, through its classes only.
            search.follow(root(&roots, classes::OBJECT.get().mirror));
            for other in threads.iter().filter(|other| !other.object.get().is_null()) {
                roots.push(format!("thread \"{}\"", other.name()));
                search.follow(root(&roots, other.object.get()));
            }
            let mut postponed = Vec::new();
            search.run(|holder, edge| {
                let is_jdk = match is_anchored(edge.to) {
                    true => jdk_arenas.contains(&vm().heap.arena_of(edge.to.address())),
                    false => Search::class_of(edge.to).loader.is_builtin,
                };
                let is_work = edge.slot == holder.address() + target_offset
                    && Search::class_of(holder).is_subtype_of(classes::THREAD.get());
                if !is_jdk || is_work {
                    postponed.push(edge);
                }
                is_jdk && !is_work
            });
            let in_jdk = search.crossings.len();

            // Libraries' statics come before stacks, since they make the more telling path.
            postponed.sort_by_key(|edge| !is_anchored(edge.to));
            postponed.into_iter().for_each(|edge| search.follow(edge));
            roots.push("a reference from native code".into());
            global::STRONG.visit(&mut |object| search.follow(root(&roots, *object)));
            search.run(|_, _| true);
            for other in threads.iter().filter(|other| !handles_references(other)) {
                roots.push(format!("the stack of thread \"{}\"", other.name()));
                // SAFETY: the world is stopped.
                unsafe { other.visit_roots(&mut |object| search.follow(root(&roots, *object))) };
            }
            search.run(|_, _| true);
            let crossings = search.crossings.iter().enumerate().take(MOST_HOLDS);
            crossings.map(|(index, crossing)| trace(&search, *crossing, &roots, index < in_jdk)).collect()
        })
    }

    /// Which of these `java.lang.Thread`s something outside the tenant holds, or holds the task of. Their own stacks and
    /// their thread groups do not count.
    pub fn shared_among(&self, thread: &Thread, candidates: &[Obj]) -> Vec<bool> {
        graph::prepare();
        let group = Class::boot("java/lang/ThreadGroup");
        let targets: Vec<Option<Obj>> = candidates.iter().map(|candidate| THREAD_TARGET.get(candidate)).collect();
        thread.stop_world(|threads| {
            let mut search = Search::new(self);
            let mut follow = |to: &mut Ref| search.follow(Edge { from: ROOT, slot: 0, to: *to });
            follow(&mut { classes::OBJECT.get().mirror });
            global::STRONG.visit(&mut follow);
            let excluded: rustc_hash::FxHashSet<u32> = candidates.iter().map(|candidate| candidate.raw().0).collect();
            let is_witness = |other: &&&Thread| {
                other.id != thread.id && !excluded.contains(&other.object.get().0) && !self.has_thread(other)
            };
            // SAFETY: the world is stopped.
            threads.iter().filter(is_witness).for_each(|other| unsafe { other.visit_roots(&mut follow) });
            search.run(|holder, _| is_anchored(holder) || !Search::class_of(holder).is_subtype_of(group));
            let is_held = |object: &Obj| search.has_seen(object.raw());
            candidates
                .iter()
                .zip(&targets)
                .map(|(candidate, target)| is_held(candidate) || target.as_ref().is_some_and(is_held))
                .collect()
        })
    }
}

/// Whether it is one of the JDK's threads that enqueue and finalize what has died. Their stacks hold nothing for long.
fn handles_references(thread: &Thread) -> bool {
    let object = thread.object.get();
    !object.is_null() && Search::class_of(object).name.starts_with(b"java/lang/ref/")
}

/// The path to a crossing, from the last static field on it.
fn trace(search: &Search<'_>, crossing: Edge, roots: &[String], is_in_jdk: bool) -> Hold {
    let (mut steps, mut edge) = (Vec::new(), crossing);
    let root = loop {
        let Some(&node) = search.nodes.get(edge.from as usize) else { break Some(roots[edge.slot].clone()) };
        let step = step(node.to, edge.slot);
        let is_static = matches!(step.link, Link::Field(field) if field.is_static());
        steps.push(step);
        if is_static {
            break None;
        }
        edge = node;
    };
    steps.reverse();
    Hold { root, steps, target: Obj::root(crossing.to), is_in_jdk }
}

fn step(node: Ref, slot: usize) -> Step {
    let field_at = |class: &'static Class, holder: Ref, is_static: bool| {
        let is_there =
            |field: &&Field| field.is_static() == is_static && holder.address() + field.offset as usize == slot;
        class.ancestry().take(if is_static { 1 } else { usize::MAX }).flat_map(Class::fields).find(is_there)
    };
    let (holder, link) = if is_anchored(node) {
        let arena = vm().heap.arena_of(node.address());
        let storage = vm().classes.storages().into_iter().find(|(storage, _)| storage.arena.id() == arena);
        let owners = storage.map_or_else(Vec::new, |(storage, _)| storage.classes());
        let owner = owners.into_iter().filter(|class| class.mirror.address() < slot).max_by_key(|class| class.mirror.0);
        let field = owner.and_then(|class| {
            field_at(class, class.mirror, true).or_else(|| field_at(classes::CLASS.get(), class.mirror, false))
        });
        (owner.map_or(node, |class| class.mirror), field.map_or(Link::Metadata, Link::Field))
    } else if slot != 0 && Search::class_of(node).is_array() {
        (node, Link::Element((slot - raw::element_address(node, 0, 4)) / 4))
    } else {
        (node, field_at(Search::class_of(node), node, false).map_or(Link::Metadata, Link::Field))
    };
    Step { holder: Obj::root(holder), link }
}

fn describe(object: &Obj) -> String {
    match object.class() {
        class if class == classes::CLASS.get() => format!("class {}", Class::from_mirror(object)),
        class => serval_classfile::descriptor::java_name(&class.descriptor()),
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.link {
            Link::Field(field) if field.is_static() => write!(out, "static {field}"),
            Link::Field(field) => write!(out, "{}.{}", describe(&self.holder), field.name),
            Link::Element(index) => write!(out, "element {index} of {}", describe(&self.holder)),
            Link::Metadata => write!(out, "the metadata of {}", describe(&self.holder)),
        }
    }
}

/// What the paths of one mistake have in common, however many objects it holds and wherever they lie in a collection.
#[derive(PartialEq, Eq, Hash)]
pub struct Cause {
    /// Without the numbers that tell the threads of a pool apart.
    root: Option<String>,
    /// The fields on the way, other than those inside the JDK's collections.
    fields: BTreeSet<String>,
    /// The class of what a thread-local or the root holds. Nothing else tells two thread-locals or stack slots apart.
    held: String,
}

impl Hold {
    pub fn cause(&self) -> Cause {
        let is_in_collection = |field: &Field| {
            let name = field.class.name.strip_prefix(b"java/util/");
            let name = name.map(|name| name.strip_prefix(b"concurrent/").unwrap_or(name));
            !field.is_static() && name.is_some_and(|name| !name.contains(&b'/'))
        };
        let fields = self.steps.iter().filter_map(|step| match step.link {
            Link::Field(field) if !is_in_collection(field) => Some(field.to_string()),
            _ => None,
        });
        let is_thread_local = |step: &Step| step.holder.class().name == "java/lang/ThreadLocal$ThreadLocalMap$Entry";
        let first_held = self.steps.iter().rposition(is_thread_local).map_or(0, |entry| entry + 1);
        Cause {
            root: self.root.as_ref().map(|root| root.replace(char::is_numeric, "")),
            fields: fields.collect(),
            held: self.steps.get(first_held).map_or(&self.target, |step| &step.holder).class().to_string(),
        }
    }

    /// The path in words, from the root to the tenant's loader.
    pub fn describe(&self, tenant: &Tenant) -> Vec<String> {
        let ends = [describe(&self.target), format!("the loader of {}", tenant.name)];
        self.root.iter().cloned().chain(self.steps.iter().map(Step::to_string)).chain(ends).collect()
    }
}
