//! The `serval` program.

#[cfg(feature = "container")]
mod container;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    match arguments.split_first() {
        // The launcher has a syntax of its own.
        Some((command, rest)) if command == "java" => serval_vm::run_java(rest.to_vec()),
        Some((command, rest)) if command == serval_vm::snapshot::COMMAND => serval_vm::snapshot::run_command(rest),
        #[cfg(feature = "container")]
        _ => container::main(arguments),
        #[cfg(not(feature = "container"))]
        _ => {
            eprintln!("serval: this build has only `serval java`");
            ExitCode::from(2)
        }
    }
}
