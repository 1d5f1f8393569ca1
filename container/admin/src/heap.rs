//! The heap's figures, class histograms and dumps.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::time::SystemTime;

use http::StatusCode;
use serval_vm::{Pause, PauseKind, SpaceUsage, Tally};

use crate::api::Call;
use crate::classes::Tree;
use crate::download::Download;
use crate::reply::{self, Outcome, Refusal};
use crate::{Admin, apps, json};

pub(crate) fn show(call: &Call) -> Outcome {
    if call.parse("measure", "true or false")?.unwrap_or(true) {
        call.env()?.measure_tenants();
    }
    reply::json(&figures(&call.admin))
}

pub(crate) fn collect(call: &Call) -> Outcome {
    call.admin.deployer.collect();
    show(call)
}

fn figures(admin: &Admin) -> json::Heap {
    let space = |usage: SpaceUsage| json::Space { used_bytes: usage.used, committed_bytes: usage.committed };
    let heap = admin.vm.heap();
    json::Heap {
        time_ms: since_1970(SystemTime::now()),
        used_bytes: heap.used_bytes,
        committed_bytes: heap.committed_bytes,
        max_bytes: heap.max_bytes,
        spaces: json::Spaces { eden: space(heap.eden), survivor: space(heap.survivor), old: space(heap.old) },
        collections: heap.collections,
        collection_seconds: heap.pause_time.as_secs_f64(),
        classes_loaded: heap.classes_loaded,
        classes_unloaded: heap.classes_unloaded,
        apps: of_apps(admin),
        pauses: admin.vm.pauses().into_iter().map(describe_pause).collect(),
    }
}

pub(crate) fn of_apps(admin: &Admin) -> BTreeMap<String, json::AppHeap> {
    let mut apps: BTreeMap<String, json::AppHeap> = BTreeMap::new();
    for (name, usage) in admin.deployer.usage() {
        let sum = apps.entry(name).or_default();
        sum.live_bytes += usage.live_bytes;
        sum.allocated_bytes += usage.allocated_bytes;
        sum.cpu_seconds += usage.cpu_time.as_secs_f64();
        sum.threads += usage.threads;
        sum.requests += usage.requests;
    }
    apps
}

fn describe_pause(pause: Pause) -> json::Pause {
    json::Pause {
        number: pause.number,
        kind: match pause.kind {
            PauseKind::Minor => "minor",
            PauseKind::Full => "full",
            PauseKind::Inspection => "inspection",
        },
        cause: pause.cause,
        ended_ms: since_1970(pause.ended),
        seconds: pause.duration.as_secs_f64(),
        before_bytes: pause.before_bytes,
        after_bytes: pause.after_bytes,
    }
}

fn since_1970(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub(crate) fn histogram(call: &Call) -> Outcome {
    histogram_of(call, |_| true)
}

pub(crate) fn histogram_of_app(call: &Call) -> Outcome {
    let app = apps::one(call)?;
    let owner = |tally: &Tally| call.admin.deployer.owner_of(tally.tenant?);
    histogram_of(call, |tally| owner(tally).is_some_and(|owner| owner.app == app.name))
}

fn histogram_of(call: &Call, is_wanted: impl Fn(&Tally) -> bool) -> Outcome {
    let limit = call.parse("limit", "a whole number")?.unwrap_or(usize::MAX);
    let mut sums: HashMap<(String, u64), (u64, u64)> = HashMap::new();
    for tally in call.env()?.histogram().into_iter().filter(is_wanted) {
        let sum = sums.entry((tally.class, tally.loader)).or_default();
        *sum = (sum.0 + tally.instances, sum.1 + tally.bytes);
    }
    let tree = Tree::now(&call.admin);
    let row = |((name, loader), (instances, bytes))| json::Tally {
        name,
        loader,
        loader_name: tree.name(loader),
        instances,
        bytes,
    };
    let mut classes: Vec<_> = sums.into_iter().map(row).collect();
    classes.sort_unstable_by(|a, b| (b.bytes, &a.name, a.loader).cmp(&(a.bytes, &b.name, b.loader)));
    let (instances, bytes) = (classes.iter().map(|it| it.instances).sum(), classes.iter().map(|it| it.bytes).sum());
    classes.truncate(limit);
    reply::json(&json::Histogram { instances, bytes, classes })
}

/// Goes through a file that has no name, so the apps wait for the disk and never for the client, and nothing is left behind.
pub(crate) fn dump(call: &Call) -> Outcome {
    let work = &call.admin.work;
    let failed = |error: io::Error| {
        Refusal::new(StatusCode::INSUFFICIENT_STORAGE, format!("cannot write the dump in {}: {error}", work.display()))
    };
    let (file, env) = (tempfile::tempfile_in(work).map_err(failed)?, call.env()?);
    env.collect();
    env.dump_heap(&file).map_err(failed)?;
    reply::attachment("attachment; filename=\"heap.hprof\"", Download::of(file).map_err(failed)?)
}
