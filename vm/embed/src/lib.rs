//! The VM as a library.
