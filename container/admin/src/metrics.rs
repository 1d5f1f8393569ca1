//! The Prometheus text format. A scrape never pauses the VM.

use crate::{Admin, figures, json};

pub(crate) fn text(admin: &Admin) -> String {
    let (heap, apps, loaders) = (admin.vm.heap(), figures::apps(admin), figures::loaders(admin));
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
    let of_apps: [(&str, &str, Read); 9] = [
        ("app_up", "1 if the app serves.", |app| (app.state == "running").into()),
        ("app_deploy_failed", "1 if the app's newest source does not serve.", |app| app.error.is_some().into()),
        ("app_generation", "The number of the generation that serves.", |app| app.generation.unwrap_or(0) as f64),
        ("app_requests_total", "Requests to the generation that serves.", |app| app.requests as f64),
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
    for (name, help, read) in of_apps {
        text += &heading(name, help);
        for app in &apps {
            // Names have neither backslashes nor line breaks.
            text += &format!("serval_{name}{{app=\"{}\"}} {}\n", app.name.replace('"', "\\\""), read(app));
        }
    }
    text
}

fn heading(name: &str, help: &str) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    format!("# HELP serval_{name} {help}\n# TYPE serval_{name} {kind}\n")
}
