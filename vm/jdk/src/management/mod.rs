//! The native methods behind `java.lang.management`.

use serval_runtime::Thread;
use serval_runtime::native::Native;

pub fn builtin(_class: &str, _name: &str, _descriptor: &str) -> Option<Native> {
    None
}

pub fn thread_dump(_thread: &Thread) -> String {
    String::new()
}
