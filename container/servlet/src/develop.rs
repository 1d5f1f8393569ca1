//! What development needs from the VM: the JDK's compiler, and swapping method bodies into a generation.

use std::path::{Path, PathBuf};

use serval_vm::{Edit, Env, SwapRules};

use crate::class_path::Place;
use crate::natives::{as_object, object};
use crate::{Engine, Error, Generation};

const BRIDGE: &str = "serval/container/Bridge";
const SPRING_SINGLETONS: &str = "org/springframework/beans/factory/support/DefaultSingletonBeanRegistry";

const SET_UP_METHODS: [(&str, &str, &str); 3] = [
    (BRIDGE, "start", "while the app started"),
    ("serval/container/ServletHolder", "instance", "while a servlet was initialized"),
    // A lazy one is made during a request.
    (SPRING_SINGLETONS, "getSingleton", "while Spring made a singleton"),
];

impl Engine {
    /// Gives the compiler's messages if it fails. Sources that annotation processors make go into `generated`.
    pub fn compile(
        &self,
        sources: &[PathBuf],
        class_path: &[PathBuf],
        classes: &Path,
        generated: &Path,
    ) -> Result<Option<String>, Error> {
        let list = |paths: &[PathBuf]| paths.iter().map(|path| format!("{}\0", path.display())).collect::<String>();
        let lists = [list(sources), list(class_path), list(&[classes.to_owned(), generated.to_owned()])];
        let engine = self.clone();
        self.with_env(move |env: &Env| {
            let arguments = lists.iter().map(|list| env.new_string(list).map(object)).collect::<Result<Vec<_>, _>>()?;
            Ok(as_object(&env.call(&engine.bridge().compile, &arguments)?).map(|messages| env.string(messages)))
        })?
    }
}

impl Generation {
    /// For the classes that it loads from this folder. To be called before its start.
    pub fn allow_swaps(&self, classes: &Path) -> Result<(), Error> {
        let rules = SwapRules {
            source: Place::open(classes)?.source(),
            set_up_methods: &SET_UP_METHODS,
            brief_methods: &[(BRIDGE, "service"), (BRIDGE, "run")],
        };
        let tenant = self.tenant().clone();
        self.engine.with_env(move |env| env.allow_swaps(&tenant, rules))
    }

    /// Takes the old and the new bytes of each class. Counts the methods that have changed, or says why none has.
    pub fn swap(&self, classes: Vec<(Vec<u8>, Vec<u8>)>) -> Result<usize, String> {
        let edits: Vec<Edit> = classes.into_iter().map(|(old, new)| Edit { old, new }).collect();
        let tenant = self.tenant().clone();
        self.engine.with_env(move |env| env.swap(&tenant, &edits)).map_err(|error| error.to_string())?
    }
}
