//! The VM's half of `java.lang.invoke`, and `StackWalker`, whose frames are `MemberName`s.

mod linkage;
mod member_name;
mod stack_walker;

use std::sync::atomic::{Ordering, fence};

pub use linkage::{link_call_site, link_constant, link_polymorphic, method_handle, method_type};
use serval_runtime::native::{self, Native};
use serval_runtime::{KnownField, Name, Obj, Result, Thread};

const NATIVES: &str = "java/lang/invoke/MethodHandleNatives";

pub fn builtin(class: &str, name: &str, _descriptor: &str) -> Option<Native> {
    Some(match (class, name) {
        // Compiled code never depends on a call site's target, so a site's context holds nothing to clear.
        (NATIVES, "registerNatives" | "clearCallSiteContext") => native::builtin(|_: &Thread| Ok(())),
        // Assertions ask for the VM's copies of the JDK's constants, until it gives no name.
        (NATIVES, "getNamedCon") => native::builtin(|_: &Thread| Ok(0)),
        (NATIVES, "init") => native::builtin(member_name::from_reflection),
        (NATIVES, "expand") => native::builtin(member_name::expand),
        (NATIVES, "resolve") => native::builtin(member_name::resolve),
        (NATIVES, "getMemberVMInfo") => native::builtin(member_name::vm_info),
        (NATIVES, "objectFieldOffset" | "staticFieldOffset") => native::builtin(|thread: &Thread, member: Obj| {
            Ok(i64::from(member_name::resolved_field(thread, &member)?.offset))
        }),
        (NATIVES, "staticFieldBase") => native::builtin(|thread: &Thread, member: Obj| {
            Ok(member_name::resolved_field(thread, &member)?.class.mirror())
        }),
        (NATIVES, "setCallSiteTargetNormal" | "setCallSiteTargetVolatile") => native::builtin(set_target),
        ("java/lang/StackStreamFactory", "checkStackWalkModes") => native::builtin(|_: &Thread| Ok(true)),
        (stack_walker::WALKER, "callStackWalk") => native::builtin(stack_walker::walk),
        (stack_walker::WALKER, "fetchStackFrames") => native::builtin(stack_walker::fetch),
        ("java/lang/StackTraceElement", "initStackTraceElement") => native::builtin(stack_walker::describe),
        _ => return None,
    })
}

pub fn injected_fields(class: &Name) -> &'static [(&'static str, &'static str)] {
    if *class == member_name::MEMBER_NAME { &[("vmFieldIndex", "I")] } else { &[] }
}

fn set_target(_: &Thread, site: Obj, target: Obj) -> Result<()> {
    static TARGET: KnownField<Option<Obj>> = KnownField::new("java/lang/invoke/CallSite", "target");
    TARGET.set(&site, Some(target));
    fence(Ordering::SeqCst);
    Ok(())
}
