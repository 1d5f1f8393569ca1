//! The life cycle of generations, on a host without a VM whose apps do what their `version` parameter says.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serval_deploy::*;
use serval_webapp::{ArchiveLimits, Plan, Reader};
use tempfile::TempDir;

#[derive(Default)]
struct Record {
    /// The version that each context path leads to, or "held".
    routes: Mutex<BTreeMap<String, String>>,
    events: Mutex<Vec<String>>,
    /// The generation that has what versions that start with "exclusive" want.
    port_holder: Mutex<Option<u64>>,
    loaders: AtomicU64,
}

struct FakeHost(Arc<Record>);

struct FakeGeneration {
    record: Arc<Record>,
    id: u64,
    path: String,
    version: String,
    number: u64,
    collided_with: Mutex<Option<u64>>,
    stopped: AtomicBool,
}

impl Host for FakeHost {
    fn hold(&self, path: &str) {
        self.0.routes.lock().insert(path.to_owned(), "held".to_owned());
    }

    fn explain(&self, path: &str, failure: &Failure) {
        self.0.routes.lock().insert(path.to_owned(), failure.message.clone());
    }

    fn compile(&self, _: &[PathBuf], _: &[PathBuf], _: &Path, _: &Path) -> Result<(), Failure> {
        Err(Failure::plain("this host has no compiler".to_owned()))
    }

    fn refuse(&self, path: &str) {
        self.0.routes.lock().insert(path.to_owned(), "refused".to_owned());
        self.0.events.lock().push(format!("refuse {path}"));
    }

    fn unroute(&self, path: &str) {
        self.0.routes.lock().remove(path);
        self.0.events.lock().push(format!("unroute {path}"));
    }

    fn end_sessions(&self, _: &str) {}

    fn property(&self, _: &str) -> Option<String> {
        None
    }

    fn create(&self, plan: Plan) -> Result<Arc<dyn Generation>, Failure> {
        Ok(Arc::new(FakeGeneration {
            record: self.0.clone(),
            id: self.0.loaders.fetch_add(1, Ordering::SeqCst),
            path: plan.context_path,
            version: plan.app.descriptor.context_parameters.get("version").cloned().unwrap_or_default(),
            number: plan.number,
            collided_with: Mutex::default(),
            stopped: AtomicBool::new(false),
        }))
    }

    fn collect(&self) {}

    fn sweep_caches(&self) -> std::io::Result<()> {
        Ok(())
    }

    fn is_memory_short(&self) -> bool {
        false
    }
}

impl Generation for FakeGeneration {
    fn loader_id(&self) -> u64 {
        self.id
    }

    fn allow_swaps(&self, _: &Path) -> Result<(), Failure> {
        Ok(())
    }

    fn swap(&self, _: Vec<(Vec<u8>, Vec<u8>)>) -> Result<usize, String> {
        Err("this host has no VM".to_owned())
    }

    fn start(&self) -> Result<Vec<String>, Failure> {
        let event = format!("start {}", self.version);
        let is_first = !self.record.events.lock().contains(&event);
        self.record.events.lock().push(event);
        if self.version.starts_with("exclusive") {
            let holder = *self.record.port_holder.lock().get_or_insert(self.number);
            *self.collided_with.lock() = Some(holder).filter(|holder| *holder != self.number);
        }
        if self.version == "hangs" || self.version == "hangs once" && is_first {
            until("a hanging start is stopped", || self.stopped.load(Ordering::SeqCst));
        }
        if self.version.ends_with("throws") { Err(Failure::plain("no database".to_owned())) } else { Ok(Vec::new()) }
    }

    fn collisions(&self) -> Vec<Collision> {
        let holder = |number| Some((self.path[1..].to_owned(), number));
        let collision =
            |number| Collision { resource: "port".to_owned(), holder: holder(number), lasted: Duration::ZERO };
        self.collided_with.lock().map(collision).into_iter().collect()
    }

    fn locking_library(&self) -> Option<String> {
        None
    }

    fn observe_writes(&self, _: WriteObserver) {}

    fn route(&self) {
        self.record.routes.lock().insert(self.path.clone(), self.version.clone());
        self.record.events.lock().push(format!("route {}", self.version));
    }

    fn drain(&self, _: Duration) -> bool {
        true
    }

    fn hurry(&self) {}

    fn stop(&self) {
        assert!(!self.stopped.swap(true, Ordering::SeqCst), "stopped twice");
        self.record.port_holder.lock().take_if(|holder| *holder == self.number);
        self.record.events.lock().push(format!("stop {}", self.version));
    }

    fn sweep(&self, _: bool) -> Vec<Hold> {
        Vec::new()
    }

    fn is_unloaded(&self) -> bool {
        self.stopped.load(Ordering::SeqCst)
    }

    fn usage(&self) -> Usage {
        Usage::default()
    }
}

struct Bench {
    base: TempDir,
    record: Arc<Record>,
    deployer: Deployer,
}

impl Bench {
    fn start(apps: &[(&str, &str)]) -> Bench {
        let (base, record) = (tempfile::tempdir().unwrap(), Arc::<Record>::default());
        let within = |name: &str| base.path().join(name);
        apps.iter().for_each(|(name, version)| write(within("webapps").join(name), version));
        let reader = Reader::new(&within("work"), &within("lib"), ArchiveLimits::default(), &[]).unwrap();
        // With so rare a poll, these tests pass only if file events arrive.
        let settings = Settings {
            data_folder: within("data"),
            settle: Duration::from_millis(30),
            poll: Duration::from_secs(600),
            upload_patience: Duration::from_millis(200),
            ..Settings::default()
        };
        let deployer =
            Deployer::start(&within("webapps"), reader, settings, Arc::new(FakeHost(record.clone()))).unwrap();
        Bench { base, record, deployer }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.base.path().join("webapps").join(name)
    }

    fn upload(&self, version: &str) -> Result<AppStatus, CommandError> {
        let upload = self.deployer.begin_upload("a.war").unwrap();
        let mut archive = rawzip::ZipArchiveWriter::new(upload.file());
        let (mut entry, config) = archive.new_file("WEB-INF/web.xml").start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(descriptor(version).as_bytes()).unwrap();
        let written = writer.finish().unwrap().1;
        entry.finish(written).unwrap();
        archive.finish().unwrap();
        self.deployer.install(upload)
    }

    fn await_route(&self, path: &str, version: Option<&str>) {
        until(&format!("{path} leads to {version:?}"), || {
            self.record.routes.lock().get(path).map(String::as_str) == version
        });
    }

    fn await_error(&self, text: &str) -> AppStatus {
        until(text, || self.deployer.apps().iter().any(|app| app.error.as_ref().is_some_and(|it| it.contains(text))));
        self.deployer.apps().remove(0)
    }

    fn await_events(&self, expected: &str) {
        until(expected, || self.record.events.lock().join(", ").ends_with(expected));
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.deployer.stop(Duration::ZERO);
    }
}

fn descriptor(version: &str) -> String {
    let parameter = format!("<param-name>version</param-name><param-value>{version}</param-value>");
    format!("<web-app><context-param>{parameter}</context-param></web-app>")
}

fn write(app: PathBuf, version: &str) {
    fs::create_dir_all(app.join("WEB-INF")).unwrap();
    fs::write(app.join("WEB-INF/draft"), descriptor(version)).unwrap();
    fs::rename(app.join("WEB-INF/draft"), app.join("WEB-INF/web.xml")).unwrap();
}

fn until(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[test]
fn the_new_generation_serves_before_the_old_one_stops_and_is_forgotten() {
    let bench = Bench::start(&[("a", "1")]);
    bench.await_route("/a", Some("1"));
    write(bench.path("a"), "2");
    bench.await_events("start 1, route 1, start 2, route 2, stop 1");
    until("the old loader is forgotten", || bench.deployer.owner_of(0).is_none());
    assert_eq!(bench.deployer.owner_of(1).map(|owner| (owner.generation, owner.retired)), Some((2, false)));
    fs::rename(bench.path("a"), bench.base.path().join("gone")).unwrap();
    bench.await_events("unroute /a, stop 2");
}

#[test]
fn a_failure_leaves_the_old_generation_serving() {
    let bench = Bench::start(&[("a", "1")]);
    bench.await_route("/a", Some("1"));
    for (version, error) in [("throws", "no database"), ("<", "WEB-INF/web.xml, line 1: malformed XML")] {
        write(bench.path("a"), version);
        let status = bench.await_error(error);
        assert_eq!((status.state, status.generation), (AppState::Running, Some(1)));
        assert!(matches!(bench.deployer.reload("a"), Err(CommandError::Failed(cause)) if cause.contains(error)));
    }
    write(bench.path("a"), "2");
    bench.await_route("/a", Some("2"));
    assert_eq!(bench.deployer.apps()[0].error, None);
    assert!(!bench.record.events.lock().contains(&"unroute /a".to_owned()));
}

#[test]
fn a_hanging_start_delays_no_other_app_and_is_superseded() {
    let bench = Bench::start(&[("a", "hangs"), ("b#c", "1")]);
    bench.await_route("/b/c", Some("1"));
    bench.await_route("/a", Some("held"));
    assert!(!bench.deployer.is_ready());
    write(bench.path("a"), "2");
    bench.await_route("/a", Some("2"));
    assert!(bench.deployer.is_ready());
}

#[test]
fn a_failed_upload_gives_way_to_the_start_that_it_interrupted() {
    for serving in [None, Some("1")] {
        let bench = Bench::start(&[("a", serving.unwrap_or("hangs once"))]);
        if serving.is_some() {
            bench.await_route("/a", serving);
            write(bench.path("a"), "hangs once");
        }
        bench.await_events("start hangs once");
        assert!(bench.deployer.install(bench.deployer.begin_upload("a.war").unwrap()).is_err());
        bench.await_route("/a", Some("hangs once"));
        assert!(!bench.record.events.lock().contains(&"refuse /a".to_owned()));

        assert!(bench.deployer.install(bench.deployer.begin_upload("b.war").unwrap()).is_err());
        bench.await_route("/b", None);
    }
}

#[test]
fn an_upload_that_hangs_is_ended_by_the_next_or_by_an_undeploy() {
    let bench = Bench::start(&[("other", "1")]);
    bench.await_route("/other", Some("1"));
    let hang = |meanwhile: &dyn Fn()| {
        std::thread::scope(|scope| {
            let hanging = scope.spawn(|| bench.upload("hangs"));
            bench.await_events("start hangs");
            meanwhile();
            assert!(matches!(hanging.join().unwrap(), Err(CommandError::Superseded(_))));
        })
    };
    hang(&|| assert!(bench.deployer.remove("a").unwrap().deleted.is_empty()));
    // The stop and the end of the route come in either order.
    until("the start is stopped", || bench.record.events.lock().contains(&"stop hangs".to_owned()));
    hang(&|| assert_eq!(bench.upload("2").unwrap().state, AppState::Running));
    bench.await_route("/a", Some("2"));
}

#[test]
fn an_exclusive_resource_is_handed_over_and_handed_back() {
    let bench = Bench::start(&[("a", "exclusive 1")]);
    bench.await_route("/a", Some("exclusive 1"));
    write(bench.path("a"), "exclusive 2");
    bench.await_route("/a", Some("exclusive 2"));
    write(bench.path("a"), "exclusive throws");
    assert_eq!(bench.await_error("no database").state, AppState::Running);
    bench.await_events("stop exclusive throws, start exclusive 2, route exclusive 2");
    assert!(!bench.record.events.lock().contains(&"unroute /a".to_owned()));
}

#[test]
fn the_latest_version_that_starts_serves() {
    let bench = Bench::start(&[("ROOT##8", "8"), ("ROOT##9", "9"), ("ROOT##10", "throws")]);
    assert_eq!(bench.await_error("ROOT##10 was not deployed").source, "ROOT##9");
    write(bench.path("ROOT##10"), "10");
    bench.await_route("", Some("10"));
    bench.deployer.remove("ROOT##10").unwrap();
    assert_eq!(bench.deployer.apps()[0].source, "ROOT##9");
    bench.deployer.remove("ROOT").unwrap();
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 1);
    assert_eq!(fs::read_dir(bench.path(".undeployed")).unwrap().count(), 3);
}

#[test]
fn a_version_that_stands_in_can_be_removed() {
    let bench = Bench::start(&[("a##1", "1"), ("a##2", "2"), ("a##3", "throws")]);
    bench.await_route("/a", Some("2"));
    bench.deployer.remove("a##2").unwrap();
    bench.await_route("/a", Some("1"));
    bench.deployer.remove("a##1").unwrap();
    bench.await_route("/a", Some("refused"));
}

#[test]
fn a_half_deleted_folder_is_not_deployed_without_its_descriptor() {
    let bench = Bench::start(&[("a", "1")]);
    bench.await_route("/a", Some("1"));
    fs::remove_file(bench.path("a/WEB-INF/web.xml")).unwrap();
    assert_eq!(bench.await_error("WEB-INF/web.xml is gone").generation, Some(1));
    assert_eq!(bench.deployer.reload("a").unwrap().generation, Some(2));
}

#[test]
fn simultaneous_reloads_all_succeed() {
    let bench = Bench::start(&[("a", "1")]);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                (0..10).for_each(|_| assert_eq!(bench.deployer.reload("a").unwrap().state, AppState::Running))
            });
        }
    });
}
