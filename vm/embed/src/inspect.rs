//! Looking inside the VM: its loaders' classes, its threads, and what its heap holds.

use std::fs::File;
use std::io;
use std::sync::Arc;

pub use serval_jdk::ThreadFigures;
pub use serval_runtime::inspect::Tally;
use serval_runtime::inspect::{dump, histogram};
pub use serval_runtime::memory::history::{Pause, PauseKind};
use serval_runtime::{Class, Name, vm};

use crate::{Env, Object, Vm};

#[derive(Clone, Debug)]
pub struct ClassFigures {
    pub name: String,
    /// The id of its defining loader.
    pub loader: u64,
    /// The URL of its jar, folder or module, if its loader gave one.
    pub source: Option<Arc<str>>,
    pub is_initialized: bool,
}

impl Vm {
    /// The latest pauses for collections and passes over the heap, oldest first.
    pub fn pauses(&self) -> Vec<Pause> {
        serval_runtime::memory::history::HISTORY.lock().pauses.iter().cloned().collect()
    }
}

impl Env {
    /// The `ClassLoader` that [`Vm::loaders`] lists under this id. The bootstrap loader has none.
    pub fn loader(&self, id: u64) -> Option<Object> {
        self.inside(|_| Some(Object::new(&vm().classes.loader(id)?.object()?)))
    }

    /// The classes that a loader has defined, in no order; `None` if there is no such loader.
    pub fn classes_of(&self, loader: u64) -> Option<Vec<ClassFigures>> {
        self.inside(|_| {
            vm().classes.loader(loader)?;
            let is_wanted = |class: &&Class| class.loader.id == loader && !class.is_array() && !class.is_primitive();
            Some(vm().classes.all().into_iter().filter(is_wanted).map(ClassFigures::of).collect())
        })
    }

    /// The class of this name that a loader has defined, or has had from another. Nothing is loaded.
    pub fn loaded_class(&self, loader: u64, name: &str) -> Option<ClassFigures> {
        let name = Name::from(&*name.replace('.', "/"));
        self.inside(|_| vm().classes.loader(loader)?.find_loaded(&name).map(ClassFigures::of))
    }

    /// The live objects by class and tenant. It [measures the tenants](Env::measure_tenants) in the same pass.
    pub fn histogram(&self) -> Vec<Tally> {
        self.inside(histogram)
    }

    /// Writes the reachable objects in HPROF format. All Java threads are stopped meanwhile.
    pub fn dump_heap(&self, file: &File) -> io::Result<()> {
        self.inside(|thread| dump::write(thread, file))
    }

    /// The [thread dump](Env::thread_dump), thread by thread.
    pub fn threads(&self) -> Vec<ThreadFigures> {
        self.inside(serval_jdk::thread_figures)
    }
}

impl ClassFigures {
    fn of(class: &Class) -> Self {
        Self {
            name: class.java_name(),
            loader: class.loader.id,
            source: class.source.clone(),
            is_initialized: class.is_initialized(),
        }
    }
}
