//! Making the snapshot that a later start restores.
//!
//! Another process of this program makes it, with none of this one's environment, working folder and options. So nothing
//! that a user gave can be in the file. A third starts from it before it is put in place, since a restore that fails
//! midway cannot be undone.

use std::error::Error;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode, Stdio};

pub use serval_jdk::snapshot::{Outcome, outcome};

use crate::{Options, Vm, start};

/// The program calls [`run_command`] when this is its first argument. Then come `make` or `try`, and VM options.
pub const COMMAND: &str = "--snapshot";

const DRAFT: &str = "snapshot.draft";

/// Replaces the running VM's snapshot file. `opens` are the `--add-opens` options that every start has.
pub fn renew(opens: &[String]) -> io::Result<()> {
    let Some((file, java_home)) = serval_jdk::snapshot::file_and_java_home() else { return Ok(()) };
    let cannot_write = |error| io::Error::other(format!("cannot write {}: {error}", file.display()));
    let run = |step: &str, input: Stdio, output: Stdio| {
        let mut command = Command::new("/proc/self/exe");
        command.arg0("serval").args([COMMAND, step]).args(opens).args([OsStr::new("--java-home"), java_home.as_ref()]);
        // In a group of its own it outlasts the Ctrl-C that stops this process.
        command.env_clear().env("LC_CTYPE", "C.UTF-8").current_dir("/").process_group(0);
        let ended = command.stdin(input).stdout(output).output()?;
        let reason = || format!("{} ({})", String::from_utf8_lossy(&ended.stderr).trim(), ended.status);
        if ended.status.success() { Ok(()) } else { Err(io::Error::other(reason())) }
    };
    // A server that was killed meanwhile has left its draft, and its child may still write to that.
    let folder = file.parent().unwrap_or(file);
    let _ = std::fs::remove_file(folder.join(DRAFT));
    // The checksum makes up for not waiting until it is on the disk.
    let draft = tempfile::Builder::new().prefix(DRAFT).rand_bytes(0).tempfile_in(folder).map_err(cannot_write)?;
    run("make", Stdio::null(), draft.reopen()?.into())?;
    run("try", draft.reopen()?.into(), Stdio::null())?;
    draft.persist(file).map(drop).map_err(|error| cannot_write(error.error))
}

/// Writes a snapshot to the standard output, or starts from the one that is the standard input.
pub fn run_command(arguments: &[String]) -> ExitCode {
    let Err(error) = run_step(arguments.iter().cloned()) else { return ExitCode::SUCCESS };
    eprintln!("{error}");
    ExitCode::FAILURE
}

fn run_step(mut arguments: impl Iterator<Item = String>) -> Result<(), Box<dyn Error>> {
    let (step, mut options) = (arguments.next(), Options::default());
    while let Some(argument) = arguments.next() {
        if !options.accept(&argument, &mut arguments)? {
            return Err(format!("Unrecognized option: {argument}").into());
        }
    }
    match step.as_deref() {
        Some("make") => {
            let snapshot = start::on_main_thread(options.resolve()?, serval_jdk::snapshot::make)??;
            Ok(io::stdout().write_all(&snapshot).and_then(|()| io::stdout().flush())?)
        }
        Some("try") => {
            options.set_snapshot("/proc/self/fd/0".into());
            Vm::start(options)?;
            if outcome() == Outcome::Restored { Ok(()) } else { Err("the new snapshot was refused".into()) }
        }
        _ => Err(format!("{COMMAND} is for the server's own use").into()),
    }
}
