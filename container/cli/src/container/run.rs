//! `serval run`: puts the server together, and takes it apart on a signal.

use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use serval_admin::Admin;
use serval_deploy::Deployer;
use serval_http::{Router, Server, Size};
use serval_servlet::{Engine, EngineSettings, SessionStore};
use serval_vm::snapshot::{self, Outcome};
use serval_vm::{Options, Vm};
use serval_webapp::Reader;
use tokio::runtime::Builder;
use tokio::signal::unix::{SignalKind, signal};

use super::config::Config;
use super::host::ServerHost;
use super::{Base, modules, tomcat};

/// Where a running server notes its admin listener, for the client commands.
pub const ADDRESS_FILE: &str = "work/admin.address";

/// After a signal, requests that are on their way have this long to reach their apps.
const LAST_ARRIVALS: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "Also takes the VM options of `serval java`, such as -Dname=value, -Xss and --java-home.\n\
                        Flags override conf/server.toml.")]
pub struct Run {
    #[command(flatten)]
    base: Base,
    /// The HTTP port [default: 8080; 0 takes a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The admin API's port [default: 8081]
    #[arg(long, value_name = "N")]
    admin_port: Option<u16>,
    /// The limit of the Java heap, such as 512m
    #[arg(long, value_name = "SIZE")]
    max_heap: Option<Size>,
    /// Serve projects from their sources, take in each saved change, and show errors in the browser
    #[arg(long)]
    dev: bool,
}

impl Run {
    pub fn execute(self, vm_arguments: Vec<String>) -> anyhow::Result<()> {
        let began = Instant::now();
        prefer_utf_8();
        let base = self.base.folder.canonicalize();
        let base = base.with_context(|| format!("cannot use the base folder {}", self.base.folder.display()))?;
        let mut config = Config::load(&base)?;
        config.http.port = self.port.unwrap_or(config.http.port);
        config.admin.port = self.admin_port.unwrap_or(config.admin.port);
        let vm_arguments = self.vm_arguments(&base, &config, vm_arguments);
        let jdk = vm_options(vm_arguments.clone()).and_then(|options| options.jdk()).map_err(|it| anyhow!(it))?;
        modules::require(&jdk)?;
        let opens = modules::opening_options(&jdk);
        let mut options = vm_options([opens.clone(), vm_arguments].concat()).map_err(|it| anyhow!(it))?;
        options.set_snapshot(base.join("work/snapshot"));
        let session_store = SessionStore::open(&config.sessions, &base)?.map(Arc::new);
        config.log.start();
        tomcat::admit_server(&base, &config)?;
        if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }

        // From here on a signal waits until the server can stop in good order.
        let signals = Builder::new_current_thread().enable_all().build()?;
        let listen = |kind| signals.block_on(async { signal(kind) });
        let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
        let mut next_signal = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        // A terminal that closes may send several, so this one is never a second signal.
        let mut hangup = (!ignores_hangups()).then(|| listen(SignalKind::hangup())).transpose()?;

        let booting = std::thread::Builder::new().name("boot".into()).spawn(|| Vm::start(options))?;
        let (work, webapps) = (base.join("work"), base.join("webapps"));
        let _lock = take_over(&work).with_context(|| format!("cannot use {}", work.display()))?;
        fs::create_dir_all(&webapps).with_context(|| format!("cannot create {}", webapps.display()))?;
        let token = serval_admin::token::find_or_create(&work)?;
        let admin_address = SocketAddr::new(config.admin.address, config.admin.port);
        let admin_listener = TcpListener::bind(admin_address)
            .with_context(|| format!("cannot listen on {admin_address} for the admin API (--admin-port)"))?;
        let admin_address = admin_listener.local_addr()?;
        let address_file = base.join(ADDRESS_FILE);
        fs::write(&address_file, format!("{admin_address}\n"))
            .with_context(|| format!("cannot write {}", address_file.display()))?;

        // Apps are unpacked while the VM boots, and the first requests wait for them.
        let router = Router::default();
        let host = Arc::new(ServerHost::new(router.clone(), base.clone(), config.deployer(self.dev)));
        let reader = Reader::new(&work, &base.join("lib"), config.archive_limits(), serval_servlet::CONTAINER_CLASSES)?;
        let (dev_folder, data_folder) = (work.join("develop"), base.join("data"));
        let settings = serval_deploy::Settings { dev_folder, data_folder, ..config.deployer(self.dev) };
        let grace = settings.grace;
        let deployer = Deployer::start(&webapps, reader, settings, host.clone())?;
        if self.dev {
            // A request that follows a save at once must not overtake the news of it.
            let deployer = deployer.clone();
            router.set_gate(move |token| deployer.catch_up(token));
        }
        let server = Server::bind(&config.http, &base, router)?;

        let settings = EngineSettings {
            base,
            dev: self.dev,
            capture_output: config.log.capture,
            limits: config.http.limits,
            session_store,
        };
        let booted = || booting.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let engine = Engine::start(booted, settings).map_err(|error| anyhow!("{error}"))?;
        let vm = engine.vm();
        host.enable(vm, engine.clone());
        for name in config.apps.keys().filter(|name| !deployer.apps().iter().any(|app| app.name == **name)) {
            tracing::warn!("conf/server.toml has settings for {name:?}, but no app has that name yet");
        }
        admin_listener.set_nonblocking(true)?;
        let max_upload_bytes = config.archive_limits().max_bytes;
        let admin = Admin { deployer: deployer.clone(), vm, engine: engine.clone(), token, work, max_upload_bytes };
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_stack_size(vm.stack_bytes())
            .thread_name("admin")
            .enable_all()
            .build()?;
        runtime.spawn(admin.serve(runtime.block_on(async { tokio::net::TcpListener::from_std(admin_listener) })?));
        let tls = server.tls_address().map(|address| format!(" and https://{address}")).unwrap_or_default();
        let (address, time) = (server.address(), began.elapsed().as_millis());
        tracing::info!("listening on http://{address}{tls}, admin on http://{admin_address}, after {time} ms");
        let (hurry, hurried) = mpsc::channel::<()>();
        let snapshot = renew_snapshot(hurried, opens);

        signals.block_on(async {
            tokio::select! {
                () = next_signal() => {}
                Some(()) = async { hangup.as_mut()?.recv().await } => {}
            }
        });
        drop(hurry);
        tracing::info!("stopping; requests in flight get {grace:?}, unless a second signal comes");
        let stopping = runtime.spawn_blocking(move || {
            engine.sessions().begin_stop();
            deployer.freeze();
            let saved = stop_apps(&server, &deployer, &engine, grace);
            let _ = snapshot.map(JoinHandle::join);
            vm.attach("serval-shutdown").map(|env| env.shut_down()).map_err(|error| anyhow!("{error}"))?;
            saved.map_err(|error| anyhow!("{error}"))
        });
        let outcome = signals.block_on(async {
            tokio::select! {
                stopped = stopping => stopped?,
                () = next_signal() => bail!("stopped at once by a second signal; sessions that had not been saved yet are lost"),
            }
        });
        runtime.shutdown_background();
        // It may have been deleted with the rest of `work`.
        let _ = fs::remove_file(address_file);
        outcome.inspect(|()| tracing::info!("stopped"))
    }

    /// Of two options for one thing, the later wins.
    fn vm_arguments(&self, base: &Path, config: &Config, from_command_line: Vec<String>) -> Vec<String> {
        let max_heap = |size: Option<Size>| size.map(|size| format!("-Xmx{}", size.0));
        // The system loader is given nothing: an empty class path would mean the current folder.
        let class_path = format!("-Djava.class.path={}", base.join("work/none").display());
        (tomcat::base_properties(base).into_iter())
            .chain([class_path])
            .chain(config.vm.options.iter().cloned())
            .chain(max_heap(config.vm.max_heap))
            .chain(from_command_line)
            .chain(max_heap(self.max_heap))
            .collect()
    }
}

/// An app's sessions are saved as soon as its own requests have ended, since whoever has sent the signal may not wait for all.
fn stop_apps(
    server: &Server,
    deployer: &Deployer,
    engine: &Engine,
    grace: Duration,
) -> Result<(), serval_servlet::Error> {
    let began = Instant::now();
    let is_drained = server.drain(grace.min(LAST_ARRIVALS));
    deployer.stop(if is_drained { Duration::ZERO } else { grace.saturating_sub(began.elapsed()) });
    let saved = engine.sessions().finish_stop();
    server.shut_down(grace.saturating_sub(began.elapsed()));
    saved
}

/// If the VM lacked a snapshot, makes one once the first requests have been answered, or when `hurried` is closed.
fn renew_snapshot(hurried: mpsc::Receiver<()>, opens: Vec<String>) -> Option<JoinHandle<()>> {
    let outcome = snapshot::outcome();
    match outcome {
        Outcome::Restored => tracing::debug!("the VM started from its snapshot"),
        Outcome::Lacking => tracing::debug!("the VM has no snapshot of this build and JDK yet"),
        Outcome::Unsuited => tracing::debug!("the VM's options rule out a snapshot"),
    }
    let renew = move || {
        let _ = hurried.recv_timeout(Duration::from_secs(1));
        if let Err(error) = snapshot::renew(&opens) {
            tracing::warn!("the next start will have no snapshot: {error}");
        }
    };
    (outcome == Outcome::Lacking).then(|| std::thread::Builder::new().name("snapshot".into()).spawn(renew).ok())?
}

/// Parts the VM's options, with their values, from the other arguments.
pub fn split_vm_arguments(arguments: Vec<String>) -> anyhow::Result<(Vec<String>, Vec<String>)> {
    let (mut for_vm, mut others) = (Vec::new(), Vec::new());
    let mut rest = arguments.into_iter();
    while let Some(argument) = rest.next() {
        let mut taken = vec![argument.clone()];
        let mut values = rest.by_ref().inspect(|value| taken.push(value.clone()));
        let is_for_vm = Options::default().accept(&argument, &mut values).map_err(|message| anyhow!(message))?;
        if is_for_vm { &mut for_vm } else { &mut others }.append(&mut taken);
    }
    Ok((for_vm, others))
}

/// Services and containers often run without a locale. Java could then open no file whose name is not ASCII.
fn prefer_utf_8() {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(std::env::var_os).find(|name| !name.is_empty());
    if locale.is_none_or(|name| name == "C" || name == "POSIX") {
        // SAFETY: the program has not started a second thread yet.
        unsafe { std::env::set_var("LC_CTYPE", "C.UTF-8") };
    }
}

/// As under `nohup`.
fn ignores_hangups() -> bool {
    // SAFETY: a `sigaction` of zeros is valid, and the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn vm_options(arguments: Vec<String>) -> Result<Options, String> {
    let mut options = Options::default();
    let mut rest = arguments.into_iter();
    while let Some(option) = rest.next() {
        if !options.accept(&option, &mut rest)? {
            return Err(format!("{option:?} is not a VM option; expected one such as \"-Dname=value\" or \"-Xss2m\""));
        }
    }
    Ok(options)
}

/// Locks the folder for as long as the file stays open, since two servers would delete each other's files.
fn take_over(work: &Path) -> anyhow::Result<File> {
    fs::create_dir_all(work)?;
    let lock = File::create(work.join("lock"))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(fs::TryLockError::WouldBlock) => bail!("another server is running in this base folder"),
        Err(fs::TryLockError::Error(error)) => Err(error.into()),
    }
}
