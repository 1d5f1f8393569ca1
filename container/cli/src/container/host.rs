//! Joins the deployer to the router and the servlet engine.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serval_deploy::{Collision, Failure, Generation, Hold, Host, Usage, WriteObserver};
use serval_http::{App, Reply, Request, Router};
use serval_servlet::{Engine, Figures};
use serval_vm::{Leak, TenantFigures, Vm};
use serval_webapp::Plan;

pub struct ServerHost {
    base: PathBuf,
    settings: serval_deploy::Settings,
    router: Router,
    /// Whoever needs these waits until the VM has booted.
    java: OnceLock<(&'static Vm, Engine)>,
}

struct ServletGeneration {
    generation: Arc<serval_servlet::Generation>,
    router: Router,
    context_path: String,
    force_unload: bool,
}

impl ServerHost {
    pub fn new(router: Router, base: PathBuf, settings: serval_deploy::Settings) -> ServerHost {
        ServerHost { base, settings, router, java: OnceLock::new() }
    }

    pub fn enable(&self, vm: &'static Vm, engine: Engine) {
        self.java.get_or_init(|| (vm, engine));
    }
}

impl Host for ServerHost {
    fn hold(&self, context_path: &str) {
        self.router.hold(context_path);
    }

    fn explain(&self, context_path: &str, failure: &Failure) {
        self.router.set(context_path, Arc::new(Explanation(failure.clone())));
    }

    fn refuse(&self, context_path: &str) {
        self.router.refuse(context_path);
    }

    fn unroute(&self, context_path: &str) {
        self.router.remove(context_path);
    }

    fn end_sessions(&self, name: &str) {
        self.java.get().inspect(|(_, engine)| engine.sessions().end(name));
    }

    fn property(&self, name: &str) -> Option<String> {
        self.java.wait().1.system_property(name).or_else(|| std::env::var(name).ok())
    }

    fn compile(
        &self,
        sources: &[PathBuf],
        class_path: &[PathBuf],
        classes: &Path,
        generated: &Path,
    ) -> Result<(), Failure> {
        let cannot = |error: String| Failure::plain(format!("cannot run the JDK's compiler: {error}"));
        let apis = serval_servlet::api_jars(&self.base.join("work")).map_err(|error| cannot(error.to_string()))?;
        let lib = self.base.join("lib");
        let jars = serval_webapp::jars_in(&lib).map_err(|error| cannot(error.to_string()))?;
        let shared = [lib.clone()].into_iter().chain(jars.iter().map(|name| lib.join(name)));
        // The compiler would remember a folder as missing.
        let class_path = apis.into_iter().chain(class_path.iter().cloned()).chain(shared);
        let class_path: Vec<PathBuf> = class_path.filter(|entry| entry.exists()).collect();
        let outcome = self.java.wait().1.compile(sources, &class_path, classes, generated);
        let Some(detail) = outcome.map_err(failure)? else { return Ok(()) };
        let first = detail.lines().find(|line| line.contains("error:")).unwrap_or_default();
        Err(Failure { message: format!("the sources do not compile: {first}"), detail })
    }

    fn create(&self, plan: Plan) -> Result<Arc<dyn Generation>, Failure> {
        let overrides = self.settings.of_app(&plan.name).overrides;
        super::tomcat::admit_app(&self.base, &plan.name, &overrides).map_err(Failure::plain)?;
        let (context_path, force_unload) = (plan.context_path.clone(), plan.force_unload);
        let generation = self.java.wait().1.create(plan).map_err(failure)?;
        Ok(Arc::new(ServletGeneration { generation, router: self.router.clone(), context_path, force_unload }))
    }

    fn sweep_caches(&self) -> std::io::Result<()> {
        serval_servlet::sweep_class_caches()
    }

    fn collect(&self) {
        if let Err(error) = self.java.wait().1.with_env(|env| env.collect()) {
            tracing::warn!("cannot collect: {error}");
        }
    }

    fn is_memory_short(&self) -> bool {
        self.java.wait().0.is_memory_short()
    }
}

impl Generation for ServletGeneration {
    fn loader_id(&self) -> u64 {
        self.generation.loader_id()
    }

    fn allow_swaps(&self, classes: &Path) -> Result<(), Failure> {
        self.generation.allow_swaps(classes).map_err(failure)
    }

    fn swap(&self, classes: Vec<(Vec<u8>, Vec<u8>)>) -> Result<usize, String> {
        self.generation.swap(classes)
    }

    fn start(&self) -> Result<Vec<String>, Failure> {
        self.generation.start().map_err(failure)
    }

    fn collisions(&self) -> Vec<Collision> {
        let describe = |serval_vm::Collision { resource, holder, lasted }| Collision {
            resource,
            holder: holder.as_deref().and_then(generation_of),
            lasted,
        };
        self.generation.tenant().collisions().into_iter().map(describe).collect()
    }

    fn locking_library(&self) -> Option<String> {
        self.generation.tenant().locking_library()
    }

    fn observe_writes(&self, observer: WriteObserver) {
        self.generation.tenant().observe_writes(observer);
    }

    fn route(&self) {
        self.generation.take_over_sessions();
        self.router.set(&self.context_path, self.generation.clone());
    }

    fn drain(&self, grace: Duration) -> bool {
        self.generation.drain(grace)
    }

    fn hurry(&self) {
        self.generation.hurry();
    }

    fn stop(&self) {
        self.generation.stop();
    }

    fn sweep(&self, force: bool) -> Vec<Hold> {
        let leaks = self.generation.sweep(force || self.force_unload);
        leaks.into_iter().map(|Leak { path, cure }| Hold { path, cure }).collect()
    }

    fn is_unloaded(&self) -> bool {
        self.generation.tenant().is_unloaded()
    }

    fn usage(&self) -> Usage {
        let Figures { requests, server_errors, in_flight, sessions } = self.generation.figures();
        let TenantFigures { live_bytes, allocated_bytes, cpu_time, threads } = self.generation.tenant().figures();
        Usage { requests, server_errors, in_flight, threads, sessions, live_bytes, allocated_bytes, cpu_time }
    }
}

/// Stands in for a project whose latest save does not run.
struct Explanation(Failure);

impl App for Explanation {
    fn serve(self: Arc<Self>, _: Request) -> Reply {
        Reply::Now(serval_http::detailed_error_response(&self.0.message, &self.0.detail))
    }
}

/// A generation's tenant is named `APP#NUMBER`.
fn generation_of(tenant: &str) -> Option<(String, u64)> {
    let (app, number) = tenant.rsplit_once('#')?;
    Some((app.to_owned(), number.parse().ok()?))
}

fn failure(error: serval_servlet::Error) -> Failure {
    Failure { message: error.to_string(), detail: error.stack_trace().to_string() }
}
