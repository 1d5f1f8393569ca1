//! What all apps share: the `common` and `container` loaders, and the ways into the container's Java code.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use serval_http::{Limits, Pool};
use serval_vm::{Env, MethodRef, Object, StartError, Value, Vm};
use serval_webapp::Plan;

use crate::class_path::{self, Place};
use crate::natives::{self, object};
use crate::users::Users;
use crate::{Error, Generation, SessionStore, Sessions, class_caches, embedded, threads, tree};

pub struct EngineSettings {
    /// Holds `conf/`, `data/`, `lib/` and `work/`.
    pub base: PathBuf,
    /// Whether error pages show stack traces.
    pub dev: bool,
    /// Whether the standard streams and `java.util.logging` go through the log.
    pub capture_output: bool,
    pub limits: Limits,
    /// `None` keeps sessions in memory.
    pub session_store: Option<Arc<SessionStore>>,
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    vm: &'static Vm,
    settings: EngineSettings,
    /// For calls on threads that belong to no app. An eviction occupies one for some seconds.
    pool: Pool,
    bridge: Bridge,
    sessions: Sessions,
}

/// The methods of `serval.container.Bridge`.
pub(crate) struct Bridge {
    create: MethodRef,
    loader_of: MethodRef,
    property: MethodRef,
    pub compile: MethodRef,
    pub note_thread: MethodRef,
    pub start: MethodRef,
    pub failed_servlets: MethodRef,
    pub service: MethodRef,
    pub run: MethodRef,
    pub begin_drain: MethodRef,
    pub wind_down: MethodRef,
    pub interrupt: MethodRef,
    pub ask_sessions: MethodRef,
    pub stop_servlets: MethodRef,
    pub stop_sessions: MethodRef,
    pub stop: MethodRef,
    pub retire: MethodRef,
    pub container_loader_id: u64,
}

impl Engine {
    /// At most once in a process. The jars are opened before `booted` is asked for the VM, which can boot meanwhile.
    pub fn start(
        booted: impl FnOnce() -> Result<&'static Vm, StartError>,
        mut settings: EngineSettings,
    ) -> Result<Engine, Error> {
        settings.base = std::path::absolute(&settings.base)?;
        let work = settings.base.join("work");
        if let Err(error) = class_caches::enable(&work) {
            tracing::warn!("classes are not cached in {}: {error}", work.display());
        }
        serval_vm::store_code_in(work.join("code"));
        let open = |jars: Vec<PathBuf>| jars.iter().map(|jar| Place::supplied(jar)).collect::<Result<Vec<_>, _>>();
        let common = class_path::common_places(&work, &settings.base.join("lib"))?;
        let container = open(embedded::container_jars(&work)?)?;
        let vm = booted().map_err(|error| Error::new(error.to_string()))?;
        natives::register(vm, Users::open(&settings.base)?.watch()?, settings.session_store.clone());
        let pool = threads::pool(vm, "container".into(), 256, |_, _| Ok(()));
        let capture_output = settings.capture_output;
        let bridge = threads::call(&pool, move |env| {
            let system = system_loader(env)?;
            if capture_output {
                natives::log::capture(vm, env, &system)?;
            }
            Bridge::load(env, system, common, container)
        })?;
        let sessions = Sessions::new(settings.session_store.is_none().then(|| settings.base.join("data/sessions")));
        Ok(Engine(Arc::new(Shared { vm, settings, pool, bridge, sessions })))
    }

    pub fn system_property(&self, name: &str) -> Option<String> {
        let (engine, name) = (self.clone(), name.to_owned());
        let look_up = move |env: &Env| {
            let value = env.call(&engine.bridge().property, &[object(env.new_string(&name)?)])?;
            Ok(natives::as_object(&value).map(|value| env.string(value)))
        };
        threads::call(&self.0.pool, look_up).ok()?
    }

    /// Runs `job` on a thread that is attached to the VM and belongs to no app, and waits for it.
    pub fn with_env<T: Send + 'static>(&self, job: impl FnOnce(&Env) -> T + Send + 'static) -> Result<T, Error> {
        threads::call(&self.0.pool, |env| Ok(job(env)))
    }

    /// Makes a generation's class loader. Runs none of the app's code.
    pub fn create(&self, plan: Plan) -> Result<Arc<Generation>, Error> {
        let places = class_path::app_places(&plan.app)?;
        let description = self.describe(&plan)?;
        let (id, class_path, engine) = (Generation::next_id(), class_path::open(places), self.clone());
        let keeps_sessions_off_disk = plan.app.context.keeps_sessions_off_disk;
        let Plan { name, number, max_heap, on_exit, .. } = plan;
        let label = format!("{name}#{number}");
        let made = threads::call(&self.0.pool, move |env| {
            let arguments = [Value::Long(id), Value::Long(class_path), object(env.new_bytes(&description)?)];
            let app = env.call(&engine.bridge().create, &arguments)?;
            let loader = returned(env.call(&engine.bridge().loader_of, std::slice::from_ref(&app))?)?;
            Ok((returned(app)?, env.loader_id(&loader), env.add_tenant(&loader, &label, max_heap, on_exit)))
        });
        let (app, loader_id, tenant) = made.inspect_err(|_| class_path::release(class_path))?;
        let generation = Generation::new(self.clone(), (name, number), id, app, tenant, loader_id, class_path);
        generation.sessions.keeps_off_disk.store(keeps_sessions_off_disk, SeqCst);
        Ok(generation)
    }

    fn describe(&self, plan: &Plan) -> Result<Vec<u8>, Error> {
        let EngineSettings { dev, limits, session_store, .. } = &self.0.settings;
        let roots: Vec<_> = plan.app.document_roots.iter().filter_map(|root| root.canonicalize().ok()).collect();
        let (temp, scratch) = (std::path::absolute(&plan.temp_folder)?, std::path::absolute(&plan.scratch_folder)?);
        let paths = serde_json::to_value((&*plan.app, roots, temp, scratch));
        let mut paths = paths.map_err(|error| Error::new(format!("the app's paths must be UTF-8: {error}")))?;
        Ok(tree::encode(&json!({
            "app": paths[0].take(),
            "document_roots": paths[1].take(),
            "temp_folder": paths[2].take(),
            "scratch_folder": paths[3].take(),
            "servlets_that_may_fail": plan.servlets_that_may_fail,
            "name": plan.name,
            "loader_name": format!("{}#{}", plan.name, plan.number),
            "context_path": plan.context_path,
            "delegate": plan.delegate,
            "dev": dev,
            "shares_sessions": session_store.is_some(),
            "server_info": concat!("Serval/", env!("CARGO_PKG_VERSION")),
            "limits": {
                "form_size": limits.form_size.0.min(i64::MAX as u64),
                "parameters": limits.parameters.0,
                "parts": limits.parts.0,
                "sessions": limits.sessions.0,
            },
        })))
    }

    pub fn vm(&self) -> &'static Vm {
        self.0.vm
    }

    pub fn sessions(&self) -> &Sessions {
        &self.0.sessions
    }

    pub(crate) fn base(&self) -> &Path {
        &self.0.settings.base
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.settings.limits
    }

    pub(crate) fn bridge(&self) -> &Bridge {
        &self.0.bridge
    }
}

impl Bridge {
    fn load(env: &Env, system: Object, common: Vec<Place>, container: Vec<Place>) -> Result<Bridge, Error> {
        env.define_class(Some(&system), embedded::LAZY_MESSAGES_CLASS)?;
        env.define_class(Some(&system), embedded::SIGNED_JAR_CLASS)?;
        let path_loader = env.define_class(Some(&system), embedded::PATH_LOADER_CLASS)?;
        let constructor =
            env.method(&path_loader, "<init>", "(Ljava/lang/String;JLjava/lang/String;Ljava/lang/ClassLoader;)V")?;
        let new_loader = |name: &str, places: Vec<Place>, own_prefix: &str, parent: &Object| {
            let (name, own_prefix) = (object(env.new_string(name)?), object(env.new_string(own_prefix)?));
            returned(env.call(
                &constructor,
                &[name, Value::Long(class_path::open(places)), own_prefix, object(parent.clone())],
            )?)
        };
        let native_class = container[0].read("serval/bridge/Native.class")?;
        let common = new_loader("common", common, "jakarta.", &system)?;
        let container = new_loader("container", container, "serval.", &common)?;
        // The VM binds the server's functions only in loaders that the server has defined a class in.
        env.define_class(Some(&container), &native_class)?;

        let class = env.find_class(Some(&container), "serval/container/Bridge")?;
        let method = |name, descriptor: &str| {
            env.method(&class, name, &descriptor.replace('O', "Ljava/lang/Object;").replace('T', "Ljava/lang/String;"))
        };
        Ok(Bridge {
            create: method("create", "(JJ[B)O")?,
            loader_of: method("loaderOf", "(O)O")?,
            property: method("property", "(T)T")?,
            compile: method("compile", "(TTT)T")?,
            note_thread: method("noteThread", "(OZ)V")?,
            start: method("start", "(O)T")?,
            failed_servlets: method("failedServlets", "(O)T")?,
            service: method("service", "(OJ[B)Z")?,
            run: method("run", "(OO)V")?,
            begin_drain: method("beginDrain", "(O)V")?,
            wind_down: method("windDown", "(O)V")?,
            interrupt: method("interrupt", "(O)V")?,
            ask_sessions: method("askSessions", "(OIT)I")?,
            stop_servlets: method("stopServlets", "(O)V")?,
            stop_sessions: method("stopSessions", "(OZ)Z")?,
            stop: method("stop", "(O)V")?,
            retire: method("retire", "(O)V")?,
            container_loader_id: env.loader_id(&container),
        })
    }
}

fn system_loader(env: &Env) -> Result<Object, Error> {
    let class_loader = env.find_class(None, "java/lang/ClassLoader")?;
    returned(env.call(&env.method(&class_loader, "getSystemClassLoader", "()Ljava/lang/ClassLoader;")?, &[])?)
}

fn returned(value: Value) -> Result<Object, Error> {
    natives::as_object(&value).cloned().ok_or_else(|| Error::new("a method of the container returned no object"))
}
