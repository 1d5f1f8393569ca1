//! The Prometheus text format. A scrape never pauses the VM.

use crate::api::Call;
use crate::reply::{self, Outcome};
use crate::{Admin, apps, classes, heap, json};

pub(crate) fn scrape(call: &Call) -> Outcome {
    reply::text("text/plain; version=0.0.4; charset=utf-8", text(&call.admin))
}

fn text(admin: &Admin) -> String {
    let (heap, apps, loaders) = (admin.vm.heap(), apps::all(admin), classes::loaders(admin));
    let retired = loaders.iter().filter(|loader| loader.state == "retired").count() as u64;
    let of_server = [
        ("heap_used_bytes", "Heap in use, garbage included.", heap.used_bytes),
        ("heap_committed_bytes", "Heap that is backed by memory.", heap.committed_bytes),
        ("heap_max_bytes", "The heap's limit.", heap.max_bytes),
        ("collections_total", "Garbage collections.", heap.collections),
        ("full_collections_total", "Collections of the whole heap.", heap.full_collections),
        ("threads", "Java threads.", heap.threads),
        ("classes_loaded_total", "Classes loaded since the start.", heap.classes_loaded),
        ("classes_unloaded_total", "Classes unloaded since the start.", heap.classes_unloaded),
        ("metadata_bytes", "Class metadata of all loaders.", heap.metadata_bytes),
        ("code_bytes", "Compiled code of all loaders.", loaders.iter().map(|it| it.code_bytes).sum()),
        ("retired_loaders", "Loaders of retired generations that are not freed yet.", retired),
    ];
    type Read = fn(&json::App) -> f64;
    let of_apps: [(&str, &str, Read); 10] = [
        ("app_up", "1 if the app serves.", |app| (app.state == "running").into()),
        ("app_deploy_failed", "1 if the app's newest source does not serve.", |app| app.error.is_some().into()),
        ("app_generation", "The number of the generation that serves.", |app| app.generation.unwrap_or(0) as f64),
        ("app_requests_total", "Requests to the generation that serves.", |app| app.requests as f64),
        ("app_server_errors_total", "Its answers with a 5xx status.", |app| app.server_errors as f64),
        ("app_allocated_bytes_total", "Heap that it has allocated.", |app| app.allocated_bytes as f64),
        ("app_cpu_seconds_total", "Processor time of its threads.", |app| app.cpu_seconds),
        ("app_requests_in_flight", "Requests being handled.", |app| app.in_flight as f64),
        ("app_threads", "The app's threads.", |app| app.threads as f64),
        ("app_sessions", "The app's HTTP sessions.", |app| app.sessions as f64),
    ];
    let mut text = heading("collection_seconds_total", "Time for which collections paused the apps.");
    text += &format!("serval_collection_seconds_total {}\n", heap.pause_time.as_secs_f64());
    for (name, help, value) in of_server {
        text += &format!("{}serval_{name} {value}\n", heading(name, help));
    }
    let spaces = [("eden", heap.eden), ("survivor", heap.survivor), ("old", heap.old)];
    let used = spaces.map(|(name, space)| (name, space.used as f64));
    text += &family("heap_space_used_bytes", "What each space of the heap holds.", "space", used);
    let committed = spaces.map(|(name, space)| (name, space.committed as f64));
    text += &family("heap_space_committed_bytes", "What it can hold until it is collected.", "space", committed);
    for (name, help, read) in of_apps {
        text += &family(name, help, "app", apps.iter().map(|app| (&*app.name, read(app))));
    }
    let shares = heap::of_apps(admin);
    let live = shares.iter().map(|(name, share)| (&**name, share.live_bytes as f64));
    text + &family("app_live_bytes", "Heap that the app held when it was last measured.", "app", live)
}

/// A metric with a sample for each value of one label.
fn family<'a>(name: &str, help: &str, label: &str, samples: impl IntoIterator<Item = (&'a str, f64)>) -> String {
    let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let line = |(key, value)| format!("serval_{name}{{{label}=\"{}\"}} {value}\n", escape(key));
    heading(name, help) + &samples.into_iter().map(line).collect::<String>()
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP serval_{name} {help}\n# TYPE serval_{name} {kind}\n")
}
