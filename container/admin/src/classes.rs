//! Class loaders, their classes, and where an app gets a class from.

use std::collections::BTreeMap;

use http::StatusCode;
use serval_servlet::ClassCopy;
use serval_vm::LoaderFigures;

use crate::api::Call;
use crate::reply::{self, Outcome, Refusal};
use crate::{Admin, apps, json};

const BOOTSTRAP: u64 = 0;

/// The loaders by id, at one instant.
pub(crate) struct Tree(BTreeMap<u64, LoaderFigures>);

impl Tree {
    pub fn now(admin: &Admin) -> Tree {
        Tree(admin.vm.loaders().into_iter().map(|loader| (loader.id, loader)).collect())
    }

    /// Empty for a loader that has gone.
    pub fn name(&self, id: u64) -> String {
        self.0.get(&id).map_or_else(String::new, |loader| match &loader.name {
            // The JDK calls it "app", which means something else here.
            _ if loader.class_name.ends_with("ClassLoaders$AppClassLoader") => "system".to_owned(),
            Some(name) => name.clone(),
            None => loader.class_name.rsplit('.').take(1).collect(),
        })
    }

    /// The loader, then those above it.
    fn lineage(&self, id: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(Some(id), |id| self.0.get(id)?.parent).take(self.0.len())
    }
}

pub(crate) fn loaders(admin: &Admin) -> Vec<json::Loader> {
    let tree = Tree::now(admin);
    let describe = |loader: &LoaderFigures| {
        // A loader that an app makes, as for its JSP pages, belongs to the generation that it descends from.
        let owner = tree.lineage(loader.id).find_map(|id| Some((id, admin.deployer.owner_of(id)?)));
        let is_child_first = owner.as_ref().is_some_and(|(id, owner)| *id == loader.id && !owner.delegate);
        let owner = owner.map(|(_, owner)| owner);
        json::Loader {
            id: loader.id,
            name: tree.name(loader.id),
            parent: loader.parent,
            delegation: if is_child_first { "child-first" } else { "parent-first" },
            state: if owner.as_ref().is_some_and(|owner| owner.retired) { "retired" } else { "live" },
            generation: owner.as_ref().map(|owner| owner.generation),
            app: owner.map(|owner| owner.app),
            classes: loader.classes as u64,
            metadata_bytes: loader.metadata_bytes as u64,
            code_bytes: loader.code_bytes as u64,
        }
    };
    tree.0.values().map(describe).collect()
}

pub(crate) fn of_loader(call: &Call) -> Outcome {
    let id = call.text("id").parse().map_err(|_| call.refuse("id", "the number of a loader"))?;
    let missing = || Refusal::new(StatusCode::NOT_FOUND, format!("there is no loader with the id {id}"));
    let describe = |class: serval_vm::ClassFigures| json::Class {
        source: class.source.map(|url| call.admin.engine.source_name(&url, &class.name)),
        name: class.name,
        initialized: class.is_initialized,
    };
    let mut classes: Vec<_> = call.env()?.classes_of(id).ok_or_else(missing)?.into_iter().map(describe).collect();
    classes.sort_unstable_by(|first, second| first.name.cmp(&second.name));
    reply::json(&classes)
}

pub(crate) fn look_up(call: &Call) -> Outcome {
    let (admin, app) = (&call.admin, apps::one(call)?);
    let name =
        class_name(call.text("class")).ok_or_else(|| call.refuse("class", "a name such as java.util.Map$Entry"))?;
    let serves = |it: &json::Loader| it.app.as_ref() == Some(&app.name) && it.generation == app.generation;
    let idle = || Refusal::new(StatusCode::CONFLICT, format!("{} is not running, so it has no class loader", app.name));
    // A generation's own loader is older than those that it makes.
    let app_loader = loaders(admin).into_iter().find(serves).ok_or_else(idle)?.id;
    let (env, tree) = (call.env()?, Tree::now(admin));
    let place = |loader: u64, url: Option<&str>| json::Place {
        loader,
        loader_name: tree.name(loader),
        source: url.map(|url| admin.engine.source_name(url, &name)),
        url: url.map(str::to_owned),
    };
    let loader_of = |copy: &ClassCopy| tree.lineage(app_loader).nth(copy.steps_up).unwrap_or(BOOTSTRAP);
    let copies = admin.engine.class_copies(&env, app_loader, &name)?;
    let first = copies.iter().position(|copy| copy.is_usable);
    let loaded = env.loaded_class(app_loader, &name).or_else(|| env.loaded_class(loader_of(&copies[first?]), &name));
    // A loaded class stays, whatever has become of the files, and a generated one has no file.
    let chosen = loaded.as_ref().map_or(first, |class| {
        let is_within = |url: &str| class.source.as_ref().is_some_and(|source| url.contains(&**source));
        copies.iter().position(|copy| loader_of(copy) == class.loader && is_within(&copy.url))
    });
    let mut shadows: Vec<_> = copies.iter().map(|copy| place(loader_of(copy), Some(&copy.url))).collect();
    let generated = || loaded.as_ref().map(|class| place(class.loader, class.source.as_deref()));
    let origin = chosen.map(|index| shadows.remove(index)).or_else(generated);
    if origin.is_none() && shadows.is_empty() {
        let message =
            format!("{} sees no class named {name}; give its package, and a $ before a nested class", app.name);
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    let initialized = loaded.as_ref().is_some_and(|class| class.is_initialized);
    reply::json(&json::Lookup { name, origin, loaded: loaded.is_some(), initialized, shadows })
}

/// Also takes a name as errors and jar listings give it: with slashes, or with `.class`.
fn class_name(given: &str) -> Option<String> {
    let name = given.trim().strip_suffix(".class").unwrap_or(given.trim()).replace('/', ".");
    name.split('.').all(|part| !part.is_empty() && !part.contains([';', '[', '\0'])).then_some(name)
}
