//! Which tenants have native code that may lock a file or bind an address, where the VM cannot see it.
//!
//! A second copy of such code is not even refused: POSIX locks do not exclude each other within one process.

use std::fs::File;
use std::sync::{Arc, Weak};

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use parking_lot::Mutex;
use serval_runtime::native::{Argument, Native};
use serval_runtime::tenant::Tenant;
use serval_runtime::{Class, Obj, Slot};

use crate::retire::read;

const LOCKING_CALLS: [&str; 6] = ["fcntl", "fcntl64", "flock", "lockf", "lockf64", "bind"];

static LOADED: Mutex<Vec<(Weak<Tenant>, String)>> = Mutex::new(Vec::new());

/// The path of the first such library that the tenant's own classes have loaded. This may be called outside the VM.
pub fn locking_library_of(tenant: &Tenant) -> Option<String> {
    let loaded = LOADED.lock();
    loaded.iter().find(|(owner, _)| std::ptr::eq(owner.as_ptr(), tenant)).map(|(_, path)| path.clone())
}

/// The file is read at once, since many libraries delete it when it is loaded.
pub(super) fn observe_load(load: Native) -> Native {
    Arc::new(move |thread, slots| {
        let locking = owner_and_path(slots).filter(|(_, path)| thread.outside(|| imports_locking_call(path)));
        let is_loaded = load(thread, slots)?;
        if let Some(library) = locking.filter(|_| is_loaded as i32 != 0) {
            let mut loaded = LOADED.lock();
            loaded.retain(|(owner, _)| owner.strong_count() > 0);
            loaded.push(library);
        }
        Ok(is_loaded)
    })
}

fn owner_and_path(mut arguments: &[Slot]) -> Option<(Weak<Tenant>, String)> {
    let requester = read(&Obj::pop(&mut arguments)?, "fromClass")?;
    let owner = Class::from_mirror(&requester).loader.tenant.get()?;
    Some((Arc::downgrade(owner), Obj::pop(&mut arguments)?.text()))
}

/// A library whose imports cannot be listed may have any.
fn imports_locking_call(path: &str) -> bool {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return true };
    let Ok(library) = ElfFile64::<Endianness, _>::parse(&file) else { return true };
    let mut imports = library.dynamic_symbols().filter(ObjectSymbol::is_undefined).peekable();
    imports.peek().is_none() || imports.any(|symbol| symbol.name().is_ok_and(|name| LOCKING_CALLS.contains(&name)))
}
