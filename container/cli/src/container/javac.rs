//! The JDK's compiler, run on the server's own VM, where it stays loaded and compiled from one use to the next.

use std::path::{Path, PathBuf};

use serval_vm::{Env, JavaError, Value};

/// Frameworks read parameter names, and error pages show line numbers.
const OPTIONS: [&str; 6] = ["-g", "-parameters", "-encoding", "UTF-8", "-nowarn", "-implicit:none"];

pub fn arguments(sources: &[PathBuf], class_path: &[PathBuf], out: &Path) -> Vec<String> {
    let text = |path: &Path| path.display().to_string();
    let class_path = class_path.iter().map(|entry| text(entry)).collect::<Vec<_>>().join(":");
    let places = ["-cp".to_owned(), class_path, "-d".to_owned(), text(out)];
    OPTIONS.map(String::from).into_iter().chain(places).chain(sources.iter().map(|source| text(source))).collect()
}

/// Gives the compiler's messages if it fails.
pub fn run(env: &Env, arguments: &[String]) -> Result<Option<String>, JavaError> {
    let call = |loader: Option<&_>, class, name, descriptor, arguments: &[Value]| {
        env.call(&env.method(&env.find_class(loader, class)?, name, descriptor)?, arguments)
    };
    let string = |text: &str| env.new_string(text).map(|string| Value::Object(Some(string)));
    let object = |value: Value| if let Value::Object(object) = value { object } else { None };

    let joined = [string(&arguments.join("\0"))?, string("\0")?];
    let arguments = call(None, "java/lang/String", "split", "(Ljava/lang/String;)[Ljava/lang/String;", &joined)?;
    let messages = [call(None, "java/io/StringWriter", "<init>", "()V", &[])?];
    let writer = call(None, "java/io/PrintWriter", "<init>", "(Ljava/io/Writer;)V", &messages)?;
    let system = object(call(None, "java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?);
    let descriptor = "([Ljava/lang/String;Ljava/io/PrintWriter;)I";
    if let Value::Int(0) =
        call(system.as_ref(), "com/sun/tools/javac/Main", "compile", descriptor, &[arguments, writer])?
    {
        return Ok(None);
    }
    let text = object(call(None, "java/io/StringWriter", "toString", "()Ljava/lang/String;", &messages)?);
    Ok(Some(text.map(|text| env.string(&text)).unwrap_or_default()))
}
