//! The commands that are clients of the admin API.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;
use serval_admin::client::{Client, Error};
use serval_admin::json::{App, Removal};
use serval_http::Span;

use super::config::Config;
use super::run::ADDRESS_FILE;
use super::{Base, print};

/// Beside 1 for a refusal and 2 for wrong usage.
const EXIT_UNREACHABLE: u8 = 3;

#[derive(clap::Subcommand)]
pub enum Remote {
    /// Upload a WAR or a jar to a running server, and wait until it serves
    Deploy {
        file: PathBuf,
        /// The app's name or path, if not the file's name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Stop an app and delete its archive from webapps/; its folders and other versions are kept aside
    Undeploy {
        name: String,
        #[command(flatten)]
        target: Target,
    },
    /// Start a new generation of an app, and wait until it serves
    Reload {
        name: String,
        #[command(flatten)]
        target: Target,
    },
    /// List a running server's apps
    Status {
        /// Show only this app, and fail unless it is running
        name: Option<String>,
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
#[command(after_help = "The token is SERVAL_ADMIN_TOKEN, or else the base folder's work/admin.token.\n\
                        Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 no server answered.")]
pub struct Target {
    #[command(flatten)]
    base: Base,
    /// The admin port on this machine [default: that of the server in the base folder]
    #[arg(long, value_name = "N")]
    admin_port: Option<u16>,
    /// The admin listener of a server elsewhere
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "admin_port", value_parser = admin_address)]
    admin: Option<String>,
    /// Stop waiting after this long, such as 90s; the server carries on
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// Print the API's answer
    #[arg(long)]
    json: bool,
}

impl Remote {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Remote::Deploy { file, name, target } => target.report(deploy(&file, name, &target), serves),
            Remote::Undeploy { name, target } => {
                let outcome = target.client().and_then(|client| client.undeploy(&app_name(&name)));
                target.report(outcome, |removal| undeployed(&name, removal))
            }
            Remote::Reload { name, target } => {
                target.report(target.client().and_then(|client| client.reload(&app_name(&name))), serves)
            }
            Remote::Status { name, target } => {
                let mut outcome = target.client().and_then(|client| client.apps());
                if let Some(name) = name.as_deref().map(app_name) {
                    outcome = outcome.and_then(|apps| match apps.into_iter().find(|app| app.name == name) {
                        Some(app) => Ok(vec![app]),
                        None => Err(Error::Refused(format!("there is no app named {name:?}"))),
                    });
                }
                let is_down = name.is_some() && outcome.as_ref().is_ok_and(|apps| apps[0].state != "running");
                let status = target.report(outcome, |apps| table(apps))?;
                Ok(if is_down { ExitCode::FAILURE } else { status })
            }
        }
    }
}

fn deploy(path: &Path, name: Option<String>, target: &Target) -> Result<App, Error> {
    let unreadable = |error| Error::Refused(format!("cannot read {}: {error}", path.display()));
    let file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err(Error::Refused(format!("{} is not a file; expected a .war or a .jar", path.display())));
    }
    let extension = format!(".{}", path.extension().unwrap_or_default().display());
    let file_name = match name {
        Some(name) => app_name(name.strip_suffix(&extension).unwrap_or(&name)) + &extension,
        None => path.file_name().unwrap_or_default().display().to_string(),
    };
    let size = metadata.len();
    let outcome = target.client()?.deploy(&file_name, file, size, move |sent| match sent < size {
        true => show_progress(&format!("uploading: {}% of {:.1} MB", sent * 100 / size, size as f64 / 1e6)),
        false => show_progress("starting"),
    });
    show_progress("");
    outcome
}

/// An app may be given by its path: `/` is `ROOT`, and `/api/v1` is `api#v1`.
fn app_name(given: &str) -> String {
    match given.strip_prefix('/').map(|path| path.trim_end_matches('/')) {
        Some("") => "ROOT".to_owned(),
        Some(path) => path.replace('/', "#"),
        None => given.to_owned(),
    }
}

fn admin_address(given: &str) -> Result<String, &'static str> {
    let address = given.trim_start_matches("http://").trim_end_matches('/');
    match address.rsplit_once(':') {
        _ if address.starts_with("https://") => Err("the admin listener has no TLS; reach it through a tunnel"),
        Some((host, port)) if !host.contains('/') && port.parse::<u16>().is_ok() => Ok(address.to_owned()),
        _ => Err("expected a host and a port, such as 127.0.0.1:8081"),
    }
}

impl Target {
    fn client(&self) -> Result<Client, Error> {
        let base = &self.base.folder;
        let address = match (&self.admin, self.admin_port, fs::read_to_string(base.join(ADDRESS_FILE))) {
            (Some(address), ..) => address.clone(),
            (None, None, Ok(noted)) => noted.trim().to_owned(),
            (None, port, _) => {
                let admin = Config::load(base).map_err(|error| Error::Refused(format!("{error:#}")))?.admin;
                SocketAddr::new(admin.address, port.unwrap_or(admin.port)).to_string()
            }
        };
        let token = serval_admin::token::find(&base.join("work")).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound if self.admin.is_none() && self.admin_port.is_none() => {
                Error::Unreachable(format!("found no server in this base folder; name another with --base ({error})"))
            }
            _ => Error::Refused(error.to_string()),
        })?;
        Ok(Client { address, token, timeout: self.timeout.map(|span| span.0) })
    }

    fn report<T: Serialize>(&self, outcome: Result<T, Error>, text: impl Fn(&T) -> String) -> anyhow::Result<ExitCode> {
        let (message, status) = match outcome {
            Ok(answer) => {
                print(&if self.json { serde_json::to_string_pretty(&answer)? + "\n" } else { text(&answer) })?;
                return Ok(ExitCode::SUCCESS);
            }
            Err(Error::Refused(message)) => (message, ExitCode::FAILURE),
            Err(Error::Unreachable(message)) => (message, ExitCode::from(EXIT_UNREACHABLE)),
        };
        if self.json {
            print(&format!("{}\n", serde_json::json!({ "error": message })))?;
        }
        eprintln!("serval: {message}");
        Ok(status)
    }
}

/// Each call replaces the line of the last.
fn show_progress(line: &str) {
    if io::stderr().is_terminal() {
        eprint!("\r{line:32}\r");
    }
}

fn serves(app: &App) -> String {
    let warnings: String = app.warnings.iter().map(|warning| format!("{warning}\n")).collect();
    format!("{warnings}{} serves {} as generation {}\n", app.source, app.path, app.generation.unwrap_or(0))
}

fn undeployed(name: &str, removal: &Removal) -> String {
    let deleted = removal.deleted.iter().map(|file| format!("{file} is deleted\n"));
    let kept = removal.kept.iter().map(|kept| format!("{} is kept as {}\n", kept.file, kept.place));
    [format!("{name} is undeployed\n")].into_iter().chain(deleted).chain(kept).collect()
}

fn table(apps: &[App]) -> String {
    let row = |app: &App| {
        let generation = app.generation.map_or("-".to_owned(), |number| number.to_string());
        let (requests, sessions) = (app.requests.to_string(), app.sessions.to_string());
        [&app.name, &app.path, &app.state, &generation, &requests, &sessions, &app.source].map(String::clone)
    };
    let heading = ["NAME", "PATH", "STATE", "GENERATION", "REQUESTS", "SESSIONS", "SOURCE"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(apps.iter().map(row)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2;
    let line = |row: &[String; 7]| {
        let cells: String = row.iter().enumerate().map(|(column, cell)| format!("{cell:0$}", width(column))).collect();
        cells.trim_end().to_owned() + "\n"
    };
    let errors = apps.iter().filter_map(|app| Some(format!("\n{}: {}\n", app.name, app.error.as_ref()?)));
    rows.iter().map(line).chain(errors).collect()
}
