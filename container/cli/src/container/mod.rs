//! Every command but `serval java`.

mod check;
mod config;
mod host;
mod logging;
mod modules;
mod new;
mod remote;
mod run;
mod tomcat;
mod user;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// A Java application server on its own Java virtual machine.
#[derive(Parser)]
#[command(name = "serval", version)]
enum Command {
    /// Serve the apps in the base folder's webapps/ until SIGTERM or SIGINT
    Run(run::Run),
    /// Write a small working app into webapps/
    New(new::New),
    /// Run a Java program, with the options of the java launcher
    Java,
    /// List what would stop an app from running, without starting it
    Check(check::Check),
    #[command(flatten)]
    Remote(remote::Remote),
    /// Manage the users that apps' logins accept
    #[command(subcommand)]
    User(user::User),
    /// Print the class path to compile an app against
    Classpath(Base),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
struct Base {
    /// The server's folder, with conf/, webapps/ and lib/
    #[arg(long = "base", value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn main(arguments: Vec<String>) -> ExitCode {
    execute(arguments).unwrap_or_else(|error| {
        eprintln!("serval: {error:#}");
        ExitCode::FAILURE
    })
}

fn execute(arguments: Vec<String>) -> anyhow::Result<ExitCode> {
    let (vm_arguments, arguments) = match arguments.first().is_some_and(|command| command == "run") {
        true => run::split_vm_arguments(arguments)?,
        false => (Vec::new(), arguments),
    };
    match Command::parse_from(["serval".to_owned()].into_iter().chain(arguments)) {
        Command::Run(run) => run.execute(vm_arguments)?,
        Command::New(new) => new.execute()?,
        Command::Java => serval_vm::run_java(Vec::new()),
        Command::Check(check) => return check.execute(),
        Command::Remote(remote) => return remote.execute(),
        Command::User(user) => user.execute()?,
        Command::Classpath(base) => {
            let jars = serval_servlet::api_jars(&std::path::absolute(base.folder.join("work"))?)?;
            print(&format!("{}\n", std::env::join_paths(jars)?.display()))?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "serval", &mut script);
            print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Unlike `print!`, this does not panic when the reader has left, as `head` does.
fn print(text: &str) -> std::io::Result<()> {
    match std::io::Write::write_all(&mut std::io::stdout(), text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}
