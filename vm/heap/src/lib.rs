//! Object layout, allocation and a precise, moving, generational collector.
//!
//! There is one heap in a process, at fixed addresses (see `layout`). It knows classes only as [`Shape`]s, and the
//! memory of class loaders as [`Arena`]s. The runtime stops the world and supplies the [`Roots`]; the heap decides
//! what to collect and how large each space is.

mod arena;
mod bitmap;
mod block_table;
mod cards;
mod check;
mod compact;
mod heap;
mod large;
mod layout;
mod machine;
mod mark;
mod measure;
mod memory;
mod minor;
mod old;
mod policy;
mod ranges;
mod references;
mod shape;
mod spaces;
mod young;

pub use arena::{Arena, ArenaId};
pub use cards::{mark_card, mark_cards};
pub use heap::{Collected, CollectionKind, Collections, Config, Heap, Request, Roots, SpaceUsage, Tlab, Usage};
pub use layout::{
    ARENA_END, ARENA_START, ARRAY_BASE, CARD_SHIFT, CARD_TABLE, DIRTY, HASH_SHIFT, HEADER_BYTES, LARGE_OBJECT_BYTES,
    LENGTH_OFFSET, LOCKED, MARK_OFFSET, MAX_HEAP_BYTES, OBJECT_ALIGNMENT, PARKED, REF_SHIFT, Ref, SHAPE_OFFSET,
};
pub use machine::{MemoryShares, processors};
pub use measure::Group;
pub use memory::Reservation;
pub use shape::{Shape, Strength, size_of, visit_slots};
