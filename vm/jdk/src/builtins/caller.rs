//! The natives that ask who is calling: `Reflection`, `AccessController` and `SecurityManager`.

use std::ops::ControlFlow::{Break, Continue};

use serval_runtime::class::Trait;
use serval_runtime::native::{Native, builtin};
use serval_runtime::{Class, KnownClass, KnownField, Method, Obj, Result, StackFrame, Thread, exception};

use super::class::{new_classes, protection_domain};
use super::constant;

const CONTEXT: &str = "java/security/AccessControlContext";
static CONTEXT_CLASS: KnownClass = KnownClass::new(CONTEXT);
static DOMAINS: KnownField<Option<Obj>> = KnownField::new(CONTEXT, "context");
static PRIVILEGED_CONTEXT: KnownField<Option<Obj>> = KnownField::new(CONTEXT, "privilegedContext");
static IS_PRIVILEGED: KnownField<bool> = KnownField::new(CONTEXT, "isPrivileged");
static IS_AUTHORIZED: KnownField<bool> = KnownField::new(CONTEXT, "isAuthorized");
static DOMAIN_CLASS: KnownClass = KnownClass::new("java/security/ProtectionDomain");
static INHERITED: KnownField<Option<Obj>> = KnownField::new("java/lang/Thread", "inheritedAccessControlContext");

pub(super) fn find(name: &str) -> Option<Native> {
    Some(match name {
        "getCallerClass" => builtin(caller_class),
        "getClassAccessFlags" => builtin(|_: &Thread, class: &'static Class| Ok(class.flags)),
        "areNestMates" => builtin(|thread: &Thread, first: &'static Class, second: &'static Class| {
            Ok(first.nest_host(thread)? == second.nest_host(thread)?)
        }),
        "getProtectionDomain" => builtin(|_: &Thread, class: &'static Class| Ok(protection_domain(class))),
        "ensureMaterializedForStackWalk" => constant(()),
        "getStackAccessControlContext" => builtin(stack_context),
        "getInheritedAccessControlContext" => {
            builtin(|thread: &Thread| Ok(thread.object().and_then(|this| INHERITED.get(&this))))
        }
        "getClassContext" => builtin(|thread: &Thread| {
            let callers = callers(thread).filter(|method| !method.is_native());
            new_classes(thread, &callers.map(|method| method.class).collect::<Vec<_>>())
        }),
        "latestUserDefinedLoader0" => builtin(|thread: &Thread| {
            static CONSTRUCTOR_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/ConstructorAccessorImpl");
            let is_users =
                |class: &&Class| !class.loader.is_privileged && !class.is_subtype_of(CONSTRUCTOR_ACCESSOR.get());
            Ok(callers(thread).map(|method| method.class).find(is_users).and_then(|class| class.loader.object()))
        }),
        _ => return None,
    })
}

/// Whether a method only passes on a call made by reflection or through a method handle, and so is nobody's caller.
pub(crate) fn is_reflection_frame(method: &Method) -> bool {
    static METHOD_ACCESSOR: KnownClass = KnownClass::new("jdk/internal/reflect/MethodAccessorImpl");
    (method.name == "invoke" && method.class.name == "java/lang/reflect/Method")
        || method.class.is_subtype_of(METHOD_ACCESSOR.get())
        || method.has_trait(Trait::LambdaForm)
}

fn callers(thread: &Thread) -> impl Iterator<Item = &'static Method> {
    thread.stack().into_iter().map(|frame| frame.method).filter(|method| !is_reflection_frame(method))
}

/// Frame 0 is `getCallerClass`, and frame 1 the method that asks.
fn caller_class(thread: &Thread) -> Result<Option<&'static Class>> {
    let (mut depth, mut may_ask, mut caller) = (0, false, None);
    thread.walk(|StackFrame { method, .. }| {
        match depth {
            0 => {}
            1 => may_ask = method.has_trait(Trait::CallerSensitive),
            _ => caller = (!is_reflection_frame(method)).then_some(method.class),
        }
        depth += 1;
        if caller.is_some() { Break(()) } else { Continue(()) }
    });
    if may_ask {
        Ok(caller)
    } else {
        Err(thread.throw(exception::INTERNAL, "CallerSensitive annotation expected at frame 1"))
    }
}

/// The protection domains on the stack, down to the caller of the nearest `doPrivileged`. Null means that all of the
/// stack is the JDK's, and that it is privileged.
fn stack_context(thread: &Thread) -> Result<Option<Obj>> {
    // The parameters of `executePrivileged`.
    const CONTEXT_LOCAL: usize = 1;
    const CALLER_LOCAL: usize = 2;
    let mut domains: Vec<Obj> = Vec::new();
    let (mut is_privileged, mut privileged_context) = (false, None);
    thread.walk(|StackFrame { method, .. }| {
        let mut class = method.class;
        is_privileged = method.name == "executePrivileged" && class.name == "java/security/AccessController";
        if is_privileged {
            privileged_context = thread.local_of(method, CONTEXT_LOCAL);
            class = thread.local_of(method, CALLER_LOCAL).map_or(class, |caller| Class::from_mirror(&caller));
        }
        domains.extend(protection_domain(class).filter(|domain| !domains.iter().any(|seen| seen.is(domain))));
        if is_privileged { Break(()) } else { Continue(()) }
    });
    if domains.is_empty() && is_privileged && privileged_context.is_none() {
        return Ok(None);
    }
    let context = thread.new_object(CONTEXT_CLASS.get())?;
    if !domains.is_empty() {
        DOMAINS.set(&context, Some(thread.new_array_of(DOMAIN_CLASS.get(), domains, Ok)?));
    }
    PRIVILEGED_CONTEXT.set(&context, privileged_context);
    IS_PRIVILEGED.set(&context, is_privileged);
    IS_AUTHORIZED.set(&context, true);
    Ok(Some(context))
}
