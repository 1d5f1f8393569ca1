//! Joins the deployer to the router and the servlet engine.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use serval_deploy::{Failure, Generation, Host, Plan, Traffic};
use serval_http::Router;
use serval_servlet::Engine;
use serval_vm::Vm;

pub struct ServerHost {
    router: Router,
    /// Whoever needs these waits until the VM has booted.
    java: OnceLock<(&'static Vm, Engine)>,
}

struct ServletGeneration {
    generation: Arc<serval_servlet::Generation>,
    router: Router,
    context_path: String,
}

impl ServerHost {
    pub fn new(router: Router) -> ServerHost {
        ServerHost { router, java: OnceLock::new() }
    }

    pub fn enable(&self, vm: &'static Vm, engine: Engine) {
        self.java.get_or_init(|| (vm, engine));
    }
}

impl Host for ServerHost {
    fn hold(&self, context_path: &str) {
        self.router.hold(context_path);
    }

    fn unroute(&self, context_path: &str) {
        self.router.remove(context_path);
    }

    fn property(&self, name: &str) -> Option<String> {
        self.java.wait().1.system_property(name).or_else(|| std::env::var(name).ok())
    }

    fn create(&self, plan: Plan) -> Result<Arc<dyn Generation>, Failure> {
        let Plan { name, number, context_path, app, delegate, temp_folder } = plan;
        let plan =
            serval_servlet::Plan { name, number, context_path: context_path.clone(), app, delegate, temp_folder };
        let generation = self.java.wait().1.create(plan).map_err(failure)?;
        Ok(Arc::new(ServletGeneration { generation, router: self.router.clone(), context_path }))
    }

    fn collect(&self) -> Vec<u64> {
        let vm = self.java.wait().0;
        let collect = || vm.attach("serval-unload").map(|env| env.collect()).map_err(|error| error.to_string());
        let thread = thread::Builder::new().stack_size(vm.stack_bytes());
        thread::scope(|scope| match thread.spawn_scoped(scope, collect).map(|thread| thread.join()) {
            Ok(Ok(Err(error))) => tracing::warn!("cannot collect: {error}"),
            Err(error) => tracing::warn!("cannot collect: {error}"),
            Ok(_) => {}
        });
        vm.loaders().iter().map(|loader| loader.id).collect()
    }
}

impl Generation for ServletGeneration {
    fn loader_id(&self) -> u64 {
        self.generation.loader_id()
    }

    fn start(&self, previous: Option<&dyn Generation>) -> Result<(), Failure> {
        let previous = previous.and_then(|previous| (previous as &dyn Any).downcast_ref::<Self>());
        self.generation.start(previous.map(|previous| &previous.generation)).map_err(failure)
    }

    fn route(&self) {
        self.router.set(&self.context_path, self.generation.clone());
    }

    fn drain(&self, grace: Duration) -> bool {
        self.generation.drain(grace)
    }

    fn stop(&self, save_sessions: bool) {
        self.generation.stop(save_sessions);
    }

    fn traffic(&self) -> Traffic {
        let serval_servlet::Figures { requests, in_flight, threads, sessions, .. } = self.generation.figures();
        Traffic { requests, in_flight, threads, sessions }
    }
}

fn failure(error: serval_servlet::Error) -> Failure {
    Failure { message: error.to_string(), stack_trace: error.stack_trace().to_string() }
}
