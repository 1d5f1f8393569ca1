//! Code in a form that another loader or another process can take over: see [`Store`].

use serde::{Deserialize, Serialize};
use serval_runtime::compiled::{Assembled, Store};

use crate::lower::Backend;
use crate::world::{Symbol, World};

/// Code, with the places in it that depend on the world.
#[derive(Serialize, Deserialize)]
pub struct Portable<S = Symbol> {
    pub assembled: Assembled,
    /// The bytecode that went into it.
    pub source_bytes: usize,
    /// `None` if the code has its numbers built in.
    pub patches: Option<Vec<(u32, S)>>,
    /// The method of each scope.
    pub scopes: Vec<S>,
    /// What the metadata's addresses are of.
    pub addresses: Vec<S>,
}

/// A record is this, then the code.
#[derive(Serialize, Deserialize)]
struct Conditions<'a> {
    journal: &'a [u8],
    hash: u64,
}

/// Opens the store for the code that this build of the program makes for this processor.
pub fn open_store(folder: &std::path::Path, backend: &Backend) -> Option<Store> {
    let maker = format!("{:x} {}", serval_runtime::build_stamp(&[]).ok()?, backend.features());
    Store::open(folder, maker.into_bytes())
}

impl Portable {
    /// The code of a record, if it is right in this world. Otherwise says what differs.
    pub fn adopt(world: &World, record: &[u8]) -> Result<Portable, String> {
        let (Conditions { journal, hash }, code) = postcard::take_from_bytes(record).map_err(|it| it.to_string())?;
        world.replay(journal, hash)?;
        let stored: Portable<Symbol<u16>> = postcard::from_bytes(code).map_err(|error| error.to_string())?;
        stored.map(|symbol| world.import(symbol)).ok_or_else(|| "a symbol is unknown".into())
    }

    /// Hands its record to `keep`, unless the code can be right only in this world.
    pub fn record(self, world: &World, keep: impl FnOnce(&[u8])) -> Portable {
        let exported = self.symbols(|symbol| world.export(symbol));
        let (Some(mut exported), Some((journal, hash))) = (exported, world.take_journal()) else { return self };
        exported.assembled = self.assembled;
        let record = postcard::to_allocvec(&(Conditions { journal: &journal, hash }, &exported));
        keep(&record.expect("a vector takes any record"));
        Portable { assembled: exported.assembled, ..self }
    }

    /// Fills in this world's numbers.
    pub fn link(self, world: &World) -> Assembled {
        let Portable { mut assembled, patches, scopes, addresses, .. } = self;
        for (offset, symbol) in patches.into_iter().flatten() {
            let width = if matches!(symbol, Symbol::Routine(_)) { 8 } else { 4 };
            assembled.bytes[offset as usize..][..width].copy_from_slice(&world.value_of(symbol).to_le_bytes()[..width]);
        }
        for (scope, symbol) in assembled.metadata.scopes.iter_mut().zip(scopes) {
            scope.method = world.value_of(symbol) as u32;
        }
        assembled.metadata.addresses = addresses.into_iter().map(|symbol| world.value_of(symbol) as u32).collect();
        assembled.metadata.compact();
        assembled
    }
}

impl<S: Copy> Portable<S> {
    fn map<T>(self, change: impl Fn(S) -> Option<T>) -> Option<Portable<T>> {
        let changed = self.symbols(change)?;
        Some(Portable { assembled: self.assembled, ..changed })
    }

    /// A copy with other symbols, and without the code.
    fn symbols<T>(&self, change: impl Fn(S) -> Option<T>) -> Option<Portable<T>> {
        let all = |symbols: &[S]| symbols.iter().map(|&symbol| change(symbol)).collect::<Option<Vec<T>>>();
        let patches = self.patches.as_ref()?.iter().map(|&(offset, symbol)| Some((offset, change(symbol)?)));
        Some(Portable {
            assembled: Assembled::default(),
            source_bytes: self.source_bytes,
            patches: Some(patches.collect::<Option<_>>()?),
            scopes: all(&self.scopes)?,
            addresses: all(&self.addresses)?,
        })
    }
}
