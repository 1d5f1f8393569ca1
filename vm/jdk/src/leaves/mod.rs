//! Native routines that stand in for the hottest loops of the class library.

use serval_runtime::Method;
use serval_runtime::native::Leaf;

pub fn find(_method: &'static Method) -> Option<Leaf> {
    None
}
