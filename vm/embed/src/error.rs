//! A Java exception, outside the VM.

use std::fmt;

use serval_runtime::{Class, KnownMethod, Loader, Obj, Result, Thread, Thrown};

use crate::Object;

/// It displays as the exception and its causes, on one line. Keeping it keeps the exception's classes loaded.
#[derive(Clone)]
pub struct JavaError(Origin);

#[derive(Clone)]
enum Origin {
    Java {
        throwable: Object,
        summary: String,
        stack_trace: String,
    },
    /// It becomes an object only if a native method returns it.
    Host {
        class: String,
        message: String,
    },
}

const THROWABLE: &str = "java/lang/Throwable";
/// Causes can form a cycle.
const MAX_CAUSES: usize = 16;

impl JavaError {
    pub(crate) fn new(class: &str, message: impl Into<String>) -> Self {
        Self(Origin::Host { class: class.replace('/', "."), message: message.into() })
    }

    /// Describes it at once, since it may be shown by a thread that cannot run Java code.
    pub(crate) fn caught(thread: &Thread, thrown: &Thrown) -> Self {
        static CAUSE: KnownMethod = KnownMethod::new(THROWABLE, "getCause", "()Ljava/lang/Throwable;");
        let cause = |thrown: &Thrown| CAUSE.call(thread, &[(&thrown.0).into()]).ok()?.object().map(Thrown);
        let mut summary = String::new();
        for thrown in std::iter::successors(Some(thrown.clone()), cause).take(MAX_CAUSES) {
            let text = to_text(thread, &thrown.0).unwrap_or_else(|_| thrown.to_string());
            // A wrapper's message often is its cause's text.
            if !summary.ends_with(&text) {
                summary += if summary.is_empty() { "" } else { "; caused by " };
                summary += &text;
            }
        }
        let stack_trace = print(thread, thrown).unwrap_or_else(|_| format!("{thrown:?}"));
        Self(Origin::Java { throwable: Object::new(&thrown.0), summary, stack_trace })
    }

    /// As `printStackTrace` writes it.
    pub fn stack_trace(&self) -> String {
        match &self.0 {
            Origin::Java { stack_trace, .. } => stack_trace.clone(),
            Origin::Host { .. } => format!("{self}\n"),
        }
    }

    /// The exception to throw from a native method of a class of this loader.
    pub(crate) fn into_thrown(self, thread: &Thread, loader: &'static Loader) -> Thrown {
        let construct = |class: &str, message: &str| {
            let class = loader.resolve(thread, class.replace('.', "/").as_bytes())?;
            thread.construct(class, "(Ljava/lang/String;)V", &[thread.new_string(message)?.into()])
        };
        match self.0 {
            Origin::Java { throwable, .. } => Thrown(throwable.get()),
            Origin::Host { class, message } => construct(&class, &message).map_or_else(|thrown| thrown, Thrown),
        }
    }
}

fn to_text(thread: &Thread, object: &Obj) -> Result<String> {
    static TO_STRING: KnownMethod = KnownMethod::new("java/lang/Object", "toString", "()Ljava/lang/String;");
    Ok(TO_STRING.call(thread, &[object.into()])?.object().ok_or_else(|| thread.null_pointer())?.text())
}

fn print(thread: &Thread, thrown: &Thrown) -> Result<String> {
    static PRINT: KnownMethod = KnownMethod::new(THROWABLE, "printStackTrace", "(Ljava/io/PrintWriter;)V");
    let text = thread.construct(Class::boot("java/io/StringWriter"), "()V", &[])?;
    let printer = thread.construct(Class::boot("java/io/PrintWriter"), "(Ljava/io/Writer;)V", &[(&text).into()])?;
    PRINT.call(thread, &[(&thrown.0).into(), printer.into()])?;
    to_text(thread, &text)
}

impl fmt::Display for JavaError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Origin::Java { summary, .. } => out.write_str(summary),
            Origin::Host { class, message } => write!(out, "{class}: {message}"),
        }
    }
}

impl fmt::Debug for JavaError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.stack_trace())
    }
}

impl std::error::Error for JavaError {}
