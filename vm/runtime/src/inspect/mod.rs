//! Looking at what the heap holds: class histograms and heap dumps.

pub mod dump;
mod histogram;
mod hprof;

pub use histogram::{Tally, histogram};
