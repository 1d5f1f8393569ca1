//! Initialization (JVMS 5.5).

use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex};
use serval_classfile::Constant;

use super::State;
use super::pool::SavedError;
use crate::{Class, Result, Thread, Thrown, Value, exception, flags};

/// The address of each class that is being initialized, with the id of the thread that does it.
static IN_PROGRESS: Mutex<Vec<(u32, u64)>> = Mutex::new(Vec::new());
static FINISHED: Condvar = Condvar::new();

impl Class {
    /// Returns once the class is initialized, or at once if this thread is the one initializing it.
    #[inline]
    pub fn initialize(&'static self, thread: &Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { self.initialize_now(thread) }
    }

    #[cold]
    fn initialize_now(&'static self, thread: &Thread) -> Result<()> {
        let _loaded = self.mirror();
        self.link(thread)?;
        thread.check_stack()?;
        let claim = (self.address(), thread.id);
        loop {
            let mut in_progress = IN_PROGRESS.lock();
            if self.is_initialized() || in_progress.contains(&claim) {
                return Ok(());
            }
            if self.advance(State::Linked, State::Initializing) {
                in_progress.push(claim);
                self.initializer.store(std::ptr::from_ref(thread) as usize, Relaxed);
                break;
            }
            drop(in_progress);
            if self.has_state(State::Failed) {
                return Err(self.failed_earlier(thread));
            }
            thread.go_home();
            thread.outside(|| FINISHED.wait_while(&mut IN_PROGRESS.lock(), |_| self.has_state(State::Initializing)));
        }
        let outer = thread.is_initializing_shared_class.replace(self.loader.tenant.get().is_none());
        let outcome = self.run_initializers(thread);
        thread.is_initializing_shared_class.set(outer);
        if let Err(thrown) = &outcome {
            let summary = format!("Exception {thrown} [in thread \"{}\"]", thread.name());
            self.save_error(self.address() as usize, SavedError::new(exception::IN_INITIALIZER, summary));
        }
        let mut in_progress = IN_PROGRESS.lock();
        in_progress.retain(|other| *other != claim);
        self.initializer.store(0, Relaxed);
        self.advance(State::Initializing, if outcome.is_ok() { State::Initialized } else { State::Failed });
        drop(in_progress);
        FINISHED.notify_all();
        outcome.map_err(|thrown| as_error(thread, thrown))
    }

    fn run_initializers(&'static self, thread: &Thread) -> Result<()> {
        self.assign_constants(thread)?;
        if !self.is_interface() {
            self.superclass.map_or(Ok(()), |parent| parent.initialize(thread))?;
            self.initialize_superinterfaces(thread)?;
        }
        match self.declared_method(b"<clinit>", b"()V").filter(|method| method.is_static()) {
            Some(initializer) => {
                super::swap::note_initializer(self);
                thread.call(initializer, &[])?;
                Ok(())
            }
            None => Ok(()),
        }
    }

    /// Those that declare a default method, depth first.
    fn initialize_superinterfaces(&self, thread: &Thread) -> Result<()> {
        for interface in &self.interfaces {
            interface.initialize_superinterfaces(thread)?;
            if interface.methods().iter().any(|method| !method.has_flag(flags::ABSTRACT | flags::STATIC)) {
                interface.initialize(thread)?;
            }
        }
        Ok(())
    }

    fn assign_constants(&'static self, thread: &Thread) -> Result<()> {
        let pool = &self.class_file().pool;
        for field in self.fields().iter().filter(|field| field.is_static()) {
            let value: Value = match field.constant_value.and_then(|index| pool.get(index)) {
                Some(Constant::Integer(value)) => value.into(),
                Some(Constant::Long(value)) => value.into(),
                Some(Constant::Float(value)) => value.into(),
                Some(Constant::Double(value)) => value.into(),
                Some(Constant::String(text)) => thread.intern_name(&pool.utf8(text))?.into(),
                _ => continue,
            };
            field.set_value(&self.mirror(), value);
        }
        Ok(())
    }

    fn failed_earlier(&self, thread: &Thread) -> Thrown {
        let error = thread.throw(exception::NO_CLASS_DEFINITION, format!("Could not initialize class {self}"));
        match self.saved_error(thread, self.address() as usize) {
            Some(cause) => error.caused_by(&cause),
            None => error,
        }
    }
}

fn as_error(thread: &Thread, thrown: Thrown) -> Thrown {
    if thrown.is("java/lang/Error") {
        return thrown;
    }
    let wrapper =
        thread.construct(Class::boot(exception::IN_INITIALIZER), "(Ljava/lang/Throwable;)V", &[thrown.0.into()]);
    wrapper.map_or_else(|other| other, Thrown)
}
