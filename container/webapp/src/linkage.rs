//! Finds the classes that an app's servlets, filters and listeners need and that no loader has. Runs none of their code.

use std::collections::{BTreeSet, HashSet};

use serval_classfile::opcode::ATHROW;
use serval_classfile::{ClassFile, Code, Constant, Instruction, PoolIndex, Trust, try_decode};

use crate::model::WebApp;
use crate::problem::{Place, Problem, Severity};

/// Gives the content of a file on the app's class path or that of a parent, such as `a/B.class`.
type ClassFiles<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// A class that a component cannot be made without is an error. One that only some of its code names is a warning.
pub fn missing_classes(app: &WebApp, files: ClassFiles) -> Vec<Problem> {
    let descriptor = &app.descriptor;
    let mut components = Vec::new();
    for servlet in descriptor.servlets.iter().filter(|servlet| servlet.enabled != Some(false)) {
        components.extend(servlet.class.iter().map(|class| ("servlet", class, Severity::Fault)));
    }
    let filters = descriptor.filters.iter().flat_map(|filter| &filter.class);
    components.extend(filters.map(|class| ("filter", class, Severity::Fatal)));
    components.extend(descriptor.listeners.iter().map(|class| ("listener", class, Severity::Fatal)));
    components.extend(app.initializers.iter().map(|it| ("initializer", &it.class, Severity::Fatal)));

    let mut problems = Vec::new();
    for (kind, class, severity) in components {
        let mut search = Search { files, seen: HashSet::new(), missing: BTreeSet::new() };
        let name = class.replace('.', "/");
        // Where the class itself is missing, reading the app has said so.
        let Some(file) = search.parse(&name) else { continue };
        search.load(&name, true);
        let place = Place::file(class);
        if !search.missing.is_empty() {
            let message = format!("the {kind} cannot load: {}", lack(&search.missing));
            problems.push(place.problem(severity, message));
            continue;
        }
        // A library's own components often name what is optional.
        if app.class_path.first().is_some_and(|classes| classes.join(format!("{name}.class")).is_file()) {
            search.load_all_named_by(&file);
        }
        if !search.missing.is_empty() {
            let message = format!("the {kind} has code that cannot run: {}", lack(&search.missing));
            problems.push(place.problem(Severity::Warning, message));
        }
    }
    problems.dedup();
    problems
}

fn lack(missing: &BTreeSet<String>) -> String {
    let names: Vec<String> = missing.iter().map(|name| name.replace('/', ".")).collect();
    format!("neither the app nor lib/ has {}", names.join(", "))
}

struct Search<'a> {
    files: ClassFiles<'a>,
    seen: HashSet<(String, bool)>,
    missing: BTreeSet<String>,
}

impl Search<'_> {
    fn parse(&self, name: &str) -> Option<ClassFile> {
        serval_classfile::parse(&(self.files)(&format!("{name}.class"))?, Trust::Untrusted).ok()
    }

    /// Follows the supertypes. If the class `is_made`, also what its initializer and plain constructor are sure to use.
    fn load(&mut self, name: &str, is_made: bool) {
        let mut waiting = vec![(name.to_owned(), is_made)];
        while let Some((name, is_made)) = waiting.pop() {
            if name.starts_with('[') || name.starts_with("java/") || !self.seen.insert((name.clone(), is_made)) {
                continue;
            }
            let Some(bytes) = (self.files)(&format!("{name}.class")) else {
                self.missing.insert(name);
                continue;
            };
            let Ok(class) = serval_classfile::parse(&bytes, Trust::Untrusted) else { continue };
            waiting.extend(class.super_name.iter().map(|name| (text(name), is_made)));
            waiting.extend(class.interfaces.iter().map(|name| (text(name), false)));
            if is_made {
                waiting.extend(needed_to_make(&class).into_iter().map(|name| (name, false)));
            }
        }
    }

    fn load_all_named_by(&mut self, class: &ClassFile) {
        for index in (1..class.pool.len() as u16).map(PoolIndex) {
            if matches!(class.pool.get(index), Some(Constant::Class(_))) {
                self.load(&text(class.pool.class_text(index)), false);
            }
        }
    }
}

fn needed_to_make(class: &ClassFile) -> Vec<String> {
    let set_up = [&b"<clinit>"[..], b"<init>"].into_iter().filter_map(|name| class.method(name, b"()V"));
    let used = set_up.flat_map(|method| &method.code).flat_map(|code| surely_used(class, code));
    // The verifier loads these.
    let all_code = class.methods.iter().flat_map(|method| &method.code);
    let caught = all_code.flat_map(Code::handlers).filter_map(|handler| handler.catch_type);
    used.chain(caught).map(|index| text(class.pool.class_text(index))).collect()
}

/// The classes that the code resolves before its first branch, outside any `try`.
fn surely_used(class: &ClassFile, code: &Code) -> Vec<PoolIndex> {
    let (mut used, mut bci) = (Vec::new(), 0);
    while let Some((instruction, next)) = try_decode(&code.bytes, bci) {
        if code.handlers().any(|handler| handler.covers(bci)) {
            break;
        }
        match instruction {
            Instruction::Field { index, .. }
            | Instruction::Invoke { index, .. }
            | Instruction::New(index)
            | Instruction::NewReferenceArray(index)
            | Instruction::Constant(index) => used.extend(class_of(class, index)),
            Instruction::Branch { .. } | Instruction::Goto(_) | Instruction::Switch(_) | Instruction::Jsr(_) => break,
            Instruction::Return(_) | Instruction::Simple(ATHROW) => break,
            _ => {}
        }
        bci = next;
    }
    used
}

/// The class that a constant is, or is a member of. The code is unverified, so the index may be anything.
fn class_of(class: &ClassFile, index: PoolIndex) -> Option<PoolIndex> {
    match class.pool.get(index)? {
        Constant::Class(_) => Some(index),
        Constant::Field { class, .. } | Constant::Method { class, .. } | Constant::InterfaceMethod { class, .. } => {
            Some(class)
        }
        _ => None,
    }
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}
