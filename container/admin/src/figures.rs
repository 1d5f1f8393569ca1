//! Joins what the VM knows about loaders and memory with what the deployer knows about apps.

use std::collections::{BTreeMap, HashMap};

use serval_deploy::Leak;
use serval_vm::{Env, LoaderFigures};

use crate::{Admin, json};

pub(crate) fn apps(admin: &Admin) -> Vec<json::App> {
    admin.deployer.apps().into_iter().map(Into::into).collect()
}

pub(crate) fn loaders(admin: &Admin) -> Vec<json::Loader> {
    let all = admin.vm.loaders();
    let parents: HashMap<u64, Option<u64>> = all.iter().map(|loader| (loader.id, loader.parent)).collect();
    let describe = |loader: LoaderFigures| {
        // A loader that an app makes, as for its JSP pages, belongs to the generation that it descends from.
        let lineage =
            std::iter::successors(Some(loader.id), |id| parents.get(id).copied().flatten()).take(parents.len());
        let owner = lineage.filter_map(|id| Some((id, admin.deployer.owner_of(id)?))).next();
        let is_child_first = owner.as_ref().is_some_and(|(id, owner)| *id == loader.id && !owner.delegate);
        let owner = owner.map(|(_, owner)| owner);
        json::Loader {
            id: loader.id,
            name: match loader.name {
                _ if loader.id == 0 => "bootstrap".to_owned(),
                // The JDK calls it "app", which means something else here.
                _ if loader.class_name.ends_with("ClassLoaders$AppClassLoader") => "system".to_owned(),
                name => name.unwrap_or_else(|| loader.class_name.rsplit(['.', '/']).take(1).collect()),
            },
            parent: loader.parent.or((loader.id != 0).then_some(0)),
            delegation: if is_child_first { "child-first" } else { "parent-first" },
            state: if owner.as_ref().is_some_and(|owner| owner.retired) { "retired" } else { "live" },
            generation: owner.as_ref().map(|owner| owner.generation),
            app: owner.map(|owner| owner.app),
            classes: loader.classes as u64,
            metadata_bytes: loader.metadata_bytes as u64,
            code_bytes: loader.code_bytes as u64,
        }
    };
    all.into_iter().map(describe).collect()
}

pub(crate) fn leaks(admin: &Admin) -> Vec<json::Leak> {
    let describe =
        |Leak { app, generation, path, cure, is_held, .. }| json::Leak { app, generation, path, cure, held: is_held };
    admin.deployer.leaks().into_iter().map(describe).collect()
}

/// Measuring the apps takes a pass over the whole heap.
pub(crate) fn heap(admin: &Admin, env: &Env) -> json::Heap {
    env.measure_tenants();
    let mut apps: BTreeMap<String, json::AppHeap> = BTreeMap::new();
    for (name, usage) in admin.deployer.usage() {
        let sum = apps.entry(name).or_default();
        sum.live_bytes += usage.live_bytes;
        sum.allocated_bytes += usage.allocated_bytes;
        sum.cpu_seconds += usage.cpu_time.as_secs_f64();
        sum.threads += usage.threads;
        sum.requests += usage.requests;
    }
    let heap = admin.vm.heap();
    json::Heap {
        used_bytes: heap.used_bytes,
        committed_bytes: heap.committed_bytes,
        max_bytes: heap.max_bytes,
        collections: heap.collections,
        classes_loaded: heap.classes_loaded,
        classes_unloaded: heap.classes_unloaded,
        apps,
    }
}
