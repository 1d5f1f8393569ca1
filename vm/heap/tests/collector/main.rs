//! The collector, driven through its public API as a runtime would.

mod arenas;
mod model;
mod references;
mod spaces;
mod world;
