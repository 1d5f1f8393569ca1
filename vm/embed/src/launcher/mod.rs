//! `serval java`: runs a Java program as the `java` launcher does.

mod command;
pub mod words;

use command::{Command, Program, Query};
use serval_runtime::{Class, KnownMethod, Result, Thread, Value, classes, exception};

use crate::{StartError, start};

const HELPER: &str = "sun/launcher/LauncherHelper";
const USAGE: &str = include_str!("usage.txt");

/// Runs the program that the arguments name, and exits the process with its status.
pub fn run_java(arguments: Vec<String>) -> ! {
    std::process::exit(launch(arguments).unwrap_or_else(|StartError(message)| {
        eprintln!("{message}");
        1
    }))
}

fn launch(arguments: Vec<String>) -> std::result::Result<i32, StartError> {
    let Command { options, queries, program, help } = Command::parse(arguments).map_err(StartError)?;
    match help {
        Some(Stream::Out) => print!("{USAGE}"),
        Some(Stream::Error) => eprint!("{USAGE}"),
        None if program.is_none() && queries.iter().all(Query::goes_on) => {
            return Err(StartError(USAGE.trim_end().into()));
        }
        None => {
            return start::boot_then(options.resolve()?, move |main| {
                let result = queries.iter().try_for_each(|query| answer(&main, query));
                let result = result.and_then(|()| program.map_or(Ok(()), |program| run(&main, &program)));
                let status = i32::from(result.map_err(|thrown| main.dispatch_uncaught(thrown)).is_err());
                finish(&main);
                // Daemon threads are still running, so this one never detaches.
                std::process::exit(status)
            });
        }
    }
    Ok(0)
}

#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Out,
    Error,
}

fn answer(thread: &Thread, query: &Query) -> Result<()> {
    const VERSION: &str = "java/lang/VersionProps";
    let call = |class, name, descriptor, arguments: &[Value]| {
        KnownMethod::new(class, name, descriptor).call(thread, arguments).map(drop)
    };
    let print_to_standard_output = || call(HELPER, "initOutput", "(Z)V", &[false.into()]);
    match query {
        Query::Version(stream) | Query::ShowVersion(stream) => {
            call(VERSION, "print", "(Z)V", &[(*stream == Stream::Error).into()])
        }
        Query::Settings(option) => {
            let config = &serval_runtime::vm().config;
            let sizes = [config.heap.initial_bytes.unwrap_or(0), config.heap.max_bytes, config.stack_bytes];
            let [initial, max, stack] = sizes.map(|bytes| Value::Long(bytes as i64));
            let arguments = [true.into(), thread.new_string(option)?.into(), initial, max, stack];
            call(HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V", &arguments)
        }
        Query::ListModules => print_to_standard_output().and_then(|()| call(HELPER, "listModules", "()V", &[])),
        Query::DescribeModule(name) => {
            print_to_standard_output()?;
            call(HELPER, "describeModule", "(Ljava/lang/String;)V", &[thread.new_string(name)?.into()])
        }
    }
}

fn run(thread: &Thread, program: &Program) -> Result<()> {
    static LOAD: KnownMethod = KnownMethod::new(HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;");
    let arguments = [true.into(), (program.mode as i32).into(), thread.new_string(&program.what)?.into()];
    let mirror = LOAD.call(thread, &arguments)?.object().ok_or_else(|| thread.null_pointer())?;
    if program.is_dry_run {
        return Ok(());
    }
    let class = Class::from_mirror(&mirror);
    class.initialize(thread)?;
    let main = class.find_method(b"main", b"([Ljava/lang/String;)V");
    let main = main.ok_or_else(|| thread.throw(exception::NO_SUCH_METHOD, "main"))?;
    let arguments = thread.new_array_of(classes::STRING.get(), &program.arguments, |text| thread.new_string(text))?;
    thread.call(main, &[arguments.into()]).map(drop)
}

/// Ends "main", waits for the threads that are not daemons, and runs the shutdown hooks.
fn finish(thread: &Thread) {
    thread.end();
    let make_thread = || serval_jdk::new_thread_object(thread, Some("DestroyJavaVM"), None, false).is_ok();
    // A heap that is full now may have room once the other threads have ended.
    let has_thread = make_thread();
    thread.await_other_threads();
    if has_thread || make_thread() {
        serval_jdk::shut_down(thread);
    }
}
