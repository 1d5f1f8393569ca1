//! Linking (JVMS 5.4): verification, the vtable, and the loader constraints that overriding imposes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serval_classfile::{ClassFile, Hierarchy, VerifyFailure};

use super::{State, constraints, dispatch, shared};
use crate::{Class, Method, Name, Result, Thread, Thrown, exception, vm};

impl Class {
    #[inline]
    pub fn link(&'static self, thread: &Thread) -> Result<()> {
        if self.is_linked() { Ok(()) } else { self.link_now(thread) }
    }

    /// Takes no lock, since verifying runs class loaders: racing threads do the same work and reach the same result.
    #[cold]
    fn link_now(&'static self, thread: &Thread) -> Result<()> {
        let _loaded = self.mirror();
        thread.check_stack()?;
        self.superclass.iter().chain(&self.interfaces).try_for_each(|supertype| supertype.link(thread))?;
        if !self.is_trusted && !self.is_magic_accessor && vm().config.verify {
            let file = self.file.as_ref().expect("only a class with a file is linked");
            let hierarchy = &mut Loading { thread, class: self, file };
            let verdict = match self.is_hidden {
                true => serval_classfile::verify_hidden(file, hierarchy),
                false => shared::verify(self.loader, file, self.cache.as_deref(), hierarchy),
            };
            verdict.map_err(|failure| throw(thread, failure))?;
        }
        if !self.is_trusted {
            self.constrain_overrides(thread)?;
        }
        dispatch::build_vtable(self);
        self.advance(State::Loaded, State::Linked);
        Ok(())
    }

    /// Verifies another version of its file, which has the same declarations.
    pub(super) fn verify_version(&'static self, thread: &Thread, file: &Arc<ClassFile>) -> Result<()> {
        serval_classfile::verify(file, &mut Loading { thread, class: self, file })
            .map_err(|failure| throw(thread, failure))
    }

    pub(crate) fn advance(&self, from: State, to: State) -> bool {
        self.state.compare_exchange(from as u8, to as u8, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }

    fn constrain_overrides(&'static self, thread: &Thread) -> Result<()> {
        let agree = |method: &Method, overridden: &Method| {
            let action = || format!("selecting '{method}' for '{overridden}'");
            constraints::impose(thread, method.class, overridden.class, &method.descriptor, action)
        };
        let is_foreign = |class: &&Class| !std::ptr::eq(class.loader, self.loader);
        for method in self.methods().iter().filter(|method| method.is_overridable()) {
            let mut inherited = self.ancestry().filter(is_foreign).filter_map(|ancestor| ancestor.method_like(method));
            inherited.try_for_each(|other| if method.can_override(other) { agree(method, other) } else { Ok(()) })?;
        }
        if self.is_interface() {
            return Ok(());
        }
        // A descriptor that names only `java.*` classes needs no constraint, and the JDK's interfaces name little else.
        let interfaces = self.all_interfaces.iter().filter(|interface| !interface.name.starts_with(b"java/"));
        let loaders_differ = self
            .ancestry()
            .chain(self.all_interfaces.iter().copied())
            .any(|class| is_foreign(&class) && !class.name.starts_with(b"java/"));
        if !loaders_differ {
            return Ok(());
        }
        let mut methods = interfaces.flat_map(|interface| interface.methods()).filter(|method| method.is_overridable());
        methods
            .try_for_each(|method| self.select_for_interface(method).map_or(Ok(()), |selected| agree(selected, method)))
    }
}

fn throw(thread: &Thread, failure: VerifyFailure<Thrown>) -> Thrown {
    match failure {
        VerifyFailure::Rejected(reason) => thread.throw(exception::VERIFY, reason),
        VerifyFailure::Malformed(reason) => thread.throw(exception::CLASS_FORMAT, reason),
        VerifyFailure::Loading(thrown) => thrown,
    }
}

/// Answers the verifier's questions by loading classes.
struct Loading<'a> {
    thread: &'a Thread,
    class: &'static Class,
    /// The version that is being verified, which its subclasses must be seen to extend.
    file: &'a Arc<ClassFile>,
}

impl Loading<'_> {
    fn class(&self, name: &Name) -> Result<&'static Class> {
        if self.class.name == *name { Ok(self.class) } else { self.class.loader.resolve(self.thread, name) }
    }
}

impl Hierarchy for Loading<'_> {
    type Error = Thrown;

    fn lookup(&mut self, name: &Name) -> Result<Arc<ClassFile>> {
        self.class(name)?
            .file
            .clone()
            .ok_or_else(|| self.thread.throw(exception::VERIFY, format!("{name} is not a class")))
    }

    fn superclasses(&mut self, name: &Name) -> Result<Vec<Arc<ClassFile>>> {
        let file_of = |class: &Class| if class == self.class { Some(self.file.clone()) } else { class.file.clone() };
        Ok(self.class(name)?.ancestry().skip(1).filter_map(file_of).collect())
    }

    fn same_runtime_package(&mut self, superclass: &Name) -> bool {
        self.class.ancestry().any(|ancestor| ancestor.name == *superclass && ancestor.shares_package(self.class))
    }
}
