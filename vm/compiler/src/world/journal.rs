//! The questions that a compilation has asked of the VM, in a form that holds in other loaders and other processes.
//!
//! Code is a function of the answers, so a world that gives the same ones can take the code. Classes, methods and objects
//! are numbered as they appear, and each is described once, by all that the compiler reads of it without asking.
//!
//! What any code is right under is left out: profiles, and answers that tell nothing, such as that a class is not known
//! to be initialized. A class from a profile or a descriptor is noted only when it is used, since most never are and
//! the other world may not have loaded them.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serval_runtime::class::Dispatch;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::questions::{Answer, Id, Reply, Topic};
use super::{Symbol, World};
use crate::ir::{ClassId, MethodId};

#[derive(Default)]
pub(super) struct Journal {
    /// Packed [`Entry`]s.
    pub entries: Vec<u8>,
    /// Of all the answers so far.
    pub hash: u64,
    /// By number, which starts at 1.
    pub ids: Vec<Id>,
    numbers: FxHashMap<Id, u16>,
    noted: FxHashSet<(Topic<'static>, Subjects, Reply)>,
    /// For a class that has not been used, the questions that it was the answer to.
    unused: FxHashMap<ClassId, Vec<(Topic<'static>, Id)>>,
    /// The code rests on something that has no name elsewhere.
    pub is_spoiled: bool,
}

type Subjects = [Option<Id>; 2];

#[derive(Serialize, Deserialize)]
pub(super) struct Entry<'a> {
    #[serde(borrow)]
    pub topic: Topic<'a>,
    /// Numbers, or zero.
    pub subjects: [u16; 2],
    /// Part of the hash, so that no later question is asked of the wrong things.
    pub check: [u8; 4],
}

impl Journal {
    pub fn check(&self) -> [u8; 4] {
        (self.hash as u32).to_le_bytes()
    }

    pub fn has(&self, id: Id) -> bool {
        self.numbers.contains_key(&id)
    }

    pub fn id(&self, number: u16) -> Option<Id> {
        self.ids.get(usize::from(number).checked_sub(1)?).copied()
    }

    fn mix(&mut self, words: &[u64]) {
        let bytes: smallvec::SmallVec<[u8; 128]> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.hash = xxh3_64_with_seed(&bytes, self.hash);
    }
}

impl World<'_> {
    pub(super) fn begin_journal(&self) {
        self.is_noting.set(true);
        self.introduce(&mut self.journal.borrow_mut(), Id::Method(MethodId(self.root.address())));
    }

    /// Runs `work` without noting its questions: its result must steer only choices under which any code is right.
    pub fn guessing<T>(&self, work: impl FnOnce() -> T) -> T {
        let was_noting = self.is_noting.replace(false);
        let result = work();
        self.is_noting.set(was_noting);
        result
    }

    /// Notes what `find` gives, if anything. Asking again repeats the questions that it asks on the way.
    pub(super) fn ask<T: Answer>(
        &self,
        topic: Topic<'static>,
        subjects: &[Id],
        find: impl FnOnce() -> Option<T>,
    ) -> Option<T> {
        let answer = self.guessing(find)?;
        if self.is_noting.get() {
            let (journal, reply) = (&mut *self.journal.borrow_mut(), answer.reply());
            if journal.noted.insert((topic, [0, 1].map(|index| subjects.get(index).copied()), reply)) {
                self.write(journal, topic, subjects, reply);
            }
        }
        Some(answer)
    }

    /// As [`World::ask`], for a question that always has an answer.
    pub(super) fn tell<T: Answer>(&self, topic: Topic<'static>, subjects: &[Id], find: impl FnOnce() -> T) -> T {
        self.ask(topic, subjects, || Some(find())).expect("it was just found")
    }

    /// As [`World::ask`], for a question whose answer counts only if it is yes.
    pub(super) fn confirm(&self, topic: Topic<'static>, subject: Id, holds: impl FnOnce() -> bool) -> bool {
        self.ask(topic, &[subject], || holds().then_some(true)).is_some()
    }

    /// Notes that a question has led to a class, as soon as the class is used.
    pub(super) fn note_if_used(&self, topic: Topic<'static>, subject: Id, class: ClassId) {
        if !self.is_noting.get() {
            return;
        }
        let journal = &mut *self.journal.borrow_mut();
        if journal.noted.insert((topic, [Some(subject), None], class.reply())) {
            journal.unused.entry(class).or_default().push((topic, subject));
            if journal.has(class.into()) {
                self.note_sources(journal, class);
            }
        }
    }

    /// The class, for reading what its description covers.
    pub(super) fn described(&self, class: ClassId) -> &'static serval_runtime::Class {
        self.number(class.into());
        self.class(class)
    }

    /// Zero if there is no journal.
    pub(super) fn number(&self, id: Id) -> u16 {
        if self.is_noting.get() { self.number_in(&mut self.journal.borrow_mut(), id) } else { 0 }
    }

    fn number_in(&self, journal: &mut Journal, id: Id) -> u16 {
        if let Some(&number) = journal.numbers.get(&id) {
            return number;
        }
        if let Id::Class(class) = id {
            self.note_sources(journal, class);
        }
        journal.is_spoiled |= !journal.has(id);
        journal.numbers.get(&id).copied().unwrap_or(0)
    }

    fn note_sources(&self, journal: &mut Journal, class: ClassId) {
        let (seen, declared): (Vec<_>, Vec<_>) =
            journal.unused.remove(&class).into_iter().flatten().partition(|it| matches!(it.0, Topic::Seen { .. }));
        for (topic, subject) in declared {
            self.write(journal, topic, &[subject], class.reply());
        }
        // Code tests for a class from a profile, so it is enough to find the class.
        if let Some(&(topic, subject)) = seen.first().filter(|_| !journal.has(class.into())) {
            self.write(journal, topic, &[subject], class.reply());
        }
    }

    pub(super) fn write(&self, journal: &mut Journal, topic: Topic, subjects: &[Id], reply: Reply) {
        let subjects = [0, 1].map(|index| subjects.get(index).map_or(0, |&id| self.number_in(journal, id)));
        let known = journal.ids.len();
        let [first, second] = reply.ids.map(|id| id.map_or(0, |id| self.introduce(journal, id)));
        journal.mix(&[first, second, reply.bits]);
        let entry = Entry { topic, subjects, check: journal.check() };
        journal.entries =
            postcard::to_extend(&entry, std::mem::take(&mut journal.entries)).expect("a vector takes any entry");
        for index in known..journal.ids.len() {
            if let Id::Class(class) = journal.ids[index] {
                self.note_sources(journal, class);
            }
        }
    }

    /// Gives its number, and describes it if it is new.
    fn introduce(&self, journal: &mut Journal, id: Id) -> u64 {
        if let Some(&number) = journal.numbers.get(&id) {
            return number.into();
        }
        match id {
            Id::Class(class) => self.describe_class(journal, class),
            Id::Method(method) => self.describe_method(journal, method),
            Id::Object(object) => {
                let class = self.introduce(journal, self.constant_class(object).into());
                journal.mix(&[class]);
            }
        }
        journal.ids.push(id);
        journal.is_spoiled |= journal.ids.len() > u16::MAX.into();
        journal.numbers.insert(id, journal.ids.len() as u16);
        journal.ids.len() as u64
    }

    fn describe_class(&self, journal: &mut Journal, id: ClassId) {
        let class = self.class(id);
        let component = class.component.map_or(0, |it| self.introduce(journal, ClassId(it.address()).into()));
        let traits = [
            class.has_finalizer,
            class.is_hidden,
            class.is_reference_object(),
            class.is_swappable(),
            class.loader.is_bootstrap(),
            class.loader.is_privileged,
        ];
        let traits = traits.into_iter().fold(0, |bits, is_set| bits << 1 | u64::from(is_set));
        journal.mix(&[class.likeness(), component, traits, class.instance_bytes.into(), class.display_index.into()]);
    }

    fn describe_method(&self, journal: &mut Journal, id: MethodId) {
        let method = self.method(id);
        let (inner, holder) = (method.inner, self.introduce(journal, method.holder().into()));
        // The likeness of a class says nothing of the bodies that were swapped into it.
        journal.is_spoiled |= method.is_swappable()
            && (inner.current() != inner || !std::ptr::eq(inner.pool().file, inner.class.class_file()));
        let dispatch = match inner.dispatch() {
            Dispatch::Direct => 0,
            Dispatch::Interface => 1,
            Dispatch::Virtual(index) => 2 + u64::from(index),
        };
        let leaf = method.leaf().map_or(u64::MAX, |leaf| Symbol::distance_in_program(leaf) as u64);
        journal.mix(&[holder, xxh3_64(&inner.name), xxh3_64(&inner.descriptor), dispatch, leaf]);
    }
}
