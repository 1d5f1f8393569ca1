//! Turns a WAR, a jar or a folder into one validated [`WebApp`]. Needs no VM and loads no class.

mod model;

pub use model::*;
