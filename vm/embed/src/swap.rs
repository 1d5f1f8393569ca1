//! Swapping method bodies into a tenant's running classes.

pub use serval_runtime::class::{Edit, SwapRules};
use serval_runtime::{Loader, vm};

use crate::{Env, Tenant};

impl Env {
    /// For the tenant's own loader, before it has defined a class. It makes the calls of those classes slower.
    pub fn allow_swaps(&self, tenant: &Tenant, rules: SwapRules) {
        self.inside(|_| loader_of(tenant).map(|loader| loader.allow_swaps(rules)));
    }

    /// Swaps all the edits in at one instant and counts the methods whose code has changed. If more than bodies has
    /// changed, or something of the old code would stay in effect, it changes nothing and gives the reason.
    pub fn swap(&self, tenant: &Tenant, edits: &[Edit]) -> Result<usize, String> {
        self.inside(|thread| loader_of(tenant).ok_or("the classes have been unloaded")?.swap(thread, edits))
    }
}

fn loader_of(tenant: &Tenant) -> Option<&'static Loader> {
    vm().classes.loader(tenant.0.id)
}
