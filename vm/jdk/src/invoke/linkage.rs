//! The calls into the JDK that resolve dynamic constants and call sites.

use serval_classfile::reference_kind;
use serval_runtime::{Class, KnownMethod, Linkage, Name, Obj, Result, Thread, Value, classes};

use super::NATIVES;

/// The JDK hands the constant's index back only to a VM that passes it no arguments.
const NO_POOL_INDEX: Value = Value::Int(0);

pub fn method_type(thread: &Thread, returns: &'static Class, parameters: &[&'static Class]) -> Result<Obj> {
    static FIND: KnownMethod = KnownMethod::new(
        NATIVES,
        "findMethodHandleType",
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;",
    );
    let parameters = thread.new_array_of(classes::CLASS.get(), parameters, |class| Ok(class.mirror()))?;
    call(thread, &FIND, &[returns.into(), parameters.into()])
}

pub fn method_handle(
    thread: &Thread,
    caller: &'static Class,
    kind: u8,
    owner: &'static Class,
    name: &Name,
    member_type: Obj,
) -> Result<Obj> {
    static LINK: KnownMethod = KnownMethod::new(
        NATIVES,
        "linkMethodHandleConstant",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;",
    );
    let name = thread.intern_name(name)?;
    call(thread, &LINK, &[caller.into(), Value::Int(kind.into()), owner.into(), name.into(), member_type.into()])
}

pub fn link_call_site(
    thread: &Thread,
    caller: &'static Class,
    bootstrap: Obj,
    name: &Name,
    method_type: Obj,
    arguments: Obj,
) -> Result<Linkage> {
    static LINK: KnownMethod = KnownMethod::new(
        NATIVES,
        "linkCallSite",
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;\
         [Ljava/lang/Object;)Ljava/lang/invoke/MemberName;",
    );
    link(thread, &LINK, bootstrap_call(thread, caller, bootstrap, name, method_type, arguments)?)
}

pub fn link_constant(
    thread: &Thread,
    caller: &'static Class,
    bootstrap: Obj,
    name: &Name,
    constant_type: &'static Class,
    arguments: Obj,
) -> Result<Option<Obj>> {
    static LINK: KnownMethod = KnownMethod::new(
        NATIVES,
        "linkDynamicConstant",
        "(Ljava/lang/Object;ILjava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;Ljava/lang/Object;)\
         Ljava/lang/Object;",
    );
    let arguments = bootstrap_call(thread, caller, bootstrap, name, constant_type.mirror(), arguments)?;
    LINK.call(thread, &arguments).map(Value::object)
}

pub fn link_polymorphic(
    thread: &Thread,
    caller: &'static Class,
    owner: &'static Class,
    name: &Name,
    method_type: Obj,
) -> Result<Linkage> {
    static LINK: KnownMethod = KnownMethod::new(
        NATIVES,
        "linkMethod",
        "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)\
         Ljava/lang/invoke/MemberName;",
    );
    let (kind, name) = (Value::Int(reference_kind::INVOKE_VIRTUAL.into()), thread.intern_name(name)?);
    link(thread, &LINK, vec![caller.into(), kind, owner.into(), name.into(), method_type.into()])
}

fn bootstrap_call(
    thread: &Thread,
    caller: &Class,
    bootstrap: Obj,
    name: &Name,
    wanted_type: Obj,
    arguments: Obj,
) -> Result<Vec<Value>> {
    // The JDK's fast paths expect null for no arguments, and a lone one unwrapped where that is unambiguous.
    let lone = (arguments.length() == 1).then(|| arguments.element::<Option<Obj>>(0)).flatten();
    let arguments = lone.filter(|lone| !lone.class().is_array()).or((arguments.length() > 0).then_some(arguments));
    let name = thread.intern_name(name)?;
    Ok(vec![caller.into(), NO_POOL_INDEX, bootstrap.into(), name.into(), wanted_type.into(), arguments.into()])
}

/// Calls a linker whose last argument is an array for it to leave the appendix in.
fn link(thread: &Thread, linker: &KnownMethod, mut arguments: Vec<Value>) -> Result<Linkage> {
    let appendix = thread.new_array(classes::OBJECT_ARRAY.get(), 1)?;
    arguments.push((&appendix).into());
    Ok(Linkage { member: call(thread, linker, &arguments)?, appendix: appendix.element(0) })
}

fn call(thread: &Thread, method: &KnownMethod, arguments: &[Value]) -> Result<Obj> {
    method.call(thread, arguments)?.object().ok_or_else(|| thread.null_pointer())
}
