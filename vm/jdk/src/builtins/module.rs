//! `Module`, which tells the VM of each module and of what it reads and exports.

use serval_runtime::class::Export;
use serval_runtime::native::{Native, builtin};
use serval_runtime::{KnownField, Module, Obj, Result, Thread, exception};

use super::loader::internal_name;

static NAME: KnownField<Option<Obj>> = KnownField::new("java/lang/Module", "name");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "defineModule0" => builtin(define),
        "addReads0" => builtin(|_: &Thread, from: Obj, to: Option<Obj>| {
            if let Some(from) = Module::of(&from) {
                from.add_reads(&to.as_ref().map_or(Export::AllUnnamed, Export::To));
            }
            Ok(())
        }),
        "addExports0" => builtin(|thread: &Thread, from: Obj, package: Obj, to: Obj| {
            export(thread, &from, &package, &Export::To(&to))
        }),
        "addExportsToAll0" => {
            builtin(|thread: &Thread, from: Obj, package: Obj| export(thread, &from, &package, &Export::Everyone))
        }
        "addExportsToAllUnnamed0" => {
            builtin(|thread: &Thread, from: Obj, package: Obj| export(thread, &from, &package, &Export::AllUnnamed))
        }
        _ => return None,
    })
}

fn define(
    thread: &Thread,
    module: Obj,
    is_open: bool,
    version: Option<Obj>,
    _location: Option<Obj>,
    packages: Option<Obj>,
) -> Result<()> {
    let name = NAME
        .get(&module)
        .ok_or_else(|| thread.throw(exception::ILLEGAL_ARGUMENT, "Module name cannot be null"))?
        .text();
    let packages: Vec<_> =
        packages.iter().flat_map(Obj::objects).flatten().map(|package| internal_name(&package)).collect();
    Module::define(&module, name, version.map(|version| version.text()), is_open, &packages)
        .map_err(|conflict| thread.throw(exception::ILLEGAL_STATE, conflict))
}

fn export(thread: &Thread, from: &Obj, package: &Obj, audience: &Export<'_>) -> Result<()> {
    let Some(module) = Module::of(from) else { return Ok(()) };
    let found = module.loader.find_package(&internal_name(package));
    let found = found.filter(|package| package.module().is_some_and(|owner| std::ptr::eq(owner, module)));
    let missing = || format!("Package {} not found in from_module {}", package.text(), module.name);
    found.ok_or_else(|| thread.throw(exception::ILLEGAL_ARGUMENT, missing()))?.add_export(audience);
    Ok(())
}
