//! The `serval` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    if arguments.next().as_deref() == Some("java") {
        serval_vm::run_java(arguments.collect());
    }
    eprintln!("usage: serval java [options] MAIN [arguments]");
    ExitCode::from(2)
}
