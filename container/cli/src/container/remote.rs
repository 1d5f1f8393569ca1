//! The commands that are clients of the admin API.

use std::fs::{self, File};
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use serde::Serialize;
use serval_admin::client::{Client, Error};
use serval_admin::json::App;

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
        /// The app's name, if not the file's
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Stop an app and delete it from webapps/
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
        #[command(flatten)]
        target: Target,
    },
}

#[derive(clap::Args)]
#[command(after_help = "The token is SERVAL_ADMIN_TOKEN, or else the base folder's work/admin.token.\n\
                        Exit status: 0 done, 1 refused or failed, 2 wrong usage, 3 no server reached.")]
pub struct Target {
    #[command(flatten)]
    base: Base,
    /// The admin port on this machine [default: that of the server in the base folder]
    #[arg(long, value_name = "N")]
    admin_port: Option<u16>,
    /// The admin listener of a server elsewhere
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "admin_port")]
    admin: Option<String>,
    /// Print the API's answer
    #[arg(long)]
    json: bool,
}

impl Remote {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let serves =
            |app: &App| format!("{} serves {} as generation {}\n", app.source, app.path, app.generation.unwrap_or(0));
        match self {
            Remote::Deploy { file: path, name, target } => {
                let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
                let metadata = file.metadata()?;
                ensure!(metadata.is_file(), "{} is not a file; expected a .war or a .jar", path.display());
                let file_name = match name {
                    Some(name) => format!("{name}.{}", path.extension().unwrap_or_default().display()),
                    None => path.file_name().unwrap_or_default().display().to_string(),
                };
                let size = metadata.len();
                target.report(
                    target.client()?.deploy(&file_name, file, size, move |sent| show_progress(sent, size)),
                    serves,
                )
            }
            Remote::Undeploy { name, target } => {
                target.report(target.client()?.undeploy(&name), |_| format!("{name} is undeployed\n"))
            }
            Remote::Reload { name, target } => target.report(target.client()?.reload(&name), serves),
            Remote::Status { target } => target.report(target.client()?.apps(), |apps| table(apps)),
        }
    }
}

impl Target {
    fn client(&self) -> anyhow::Result<Client> {
        let base = &self.base.folder;
        let address = match (&self.admin, self.admin_port, fs::read_to_string(base.join(ADDRESS_FILE))) {
            (Some(address), ..) => address.trim_start_matches("http://").trim_end_matches('/').to_owned(),
            (None, None, Ok(noted)) => noted.trim().to_owned(),
            (None, port, _) => {
                let admin = Config::load(base)?.admin;
                SocketAddr::new(admin.address, port.unwrap_or(admin.port)).to_string()
            }
        };
        Ok(Client { address, token: serval_admin::token::find(&base.join("work"))? })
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

fn show_progress(sent: u64, size: u64) {
    if std::io::stderr().is_terminal() {
        // The last call clears the line.
        let line = if sent < size { format!("uploading: {}%", sent * 100 / size) } else { String::new() };
        eprint!("\r{line:16}\r");
    }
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
