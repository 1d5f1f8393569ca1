//! Calls from C into Java. A method knows its result type, so one function serves all ten of a family.

use serval_runtime::{Class, Method, Result, Value, exception};
use smallvec::SmallVec;

use crate::env::{Env, Handle, Registers, Text};
use crate::variadic::{Arguments, List, variadic};

pub extern "C" fn method_id<const STATIC: bool>(
    env: &Env,
    class: Handle,
    name: Text,
    descriptor: Text,
) -> Option<&'static Method> {
    env.inside(|| {
        let class = env.class(class)?;
        class.initialize(env)?;
        let (name, descriptor) = (name.bytes().unwrap_or(b"<init>"), descriptor.bytes().unwrap_or_default());
        let method = class.find_method(name, descriptor).filter(|method| method.is_static() == STATIC);
        method.map(Some).ok_or_else(|| {
            let (name, descriptor) = (String::from_utf8_lossy(name), String::from_utf8_lossy(descriptor));
            let (modifier, class) = (if STATIC { "static " } else { "" }, class_descriptor(class));
            env.throw(exception::NO_SUCH_METHOD, format!("{modifier}{class}.{name}{descriptor}"))
        })
    })
}

fn class_descriptor(class: &Class) -> String {
    String::from_utf8_lossy(&class.descriptor()).into_owned()
}

pub extern "C" fn call_virtual<A: Arguments>(env: &Env, this: Handle, method: &'static Method, rest: A) -> Registers {
    env.inside(|| Ok(env.export(env.call_virtual(method, &gather(env, this, method, rest)?)?)))
}

pub extern "C" fn call_static<A: Arguments>(env: &Env, this: Handle, method: &'static Method, rest: A) -> Registers {
    env.inside(|| Ok(env.export(env.call(method, &gather(env, this, method, rest)?)?)))
}

pub extern "C" fn call_nonvirtual<A: Arguments>(
    env: &Env,
    this: Handle,
    _class: Handle,
    method: &'static Method,
    rest: A,
) -> Registers {
    call_static(env, this, method, rest)
}

pub extern "C" fn new_object<A: Arguments>(env: &Env, class: Handle, constructor: &'static Method, rest: A) -> Handle {
    env.inside(|| {
        let object = env.local(env.new_object(env.class(class)?)?);
        env.call(constructor, &gather(env, object, constructor, rest)?)?;
        Ok(object)
    })
}

variadic!(call_virtual_variadic, 3, "rcx", call_virtual::<*mut List>);
variadic!(call_static_variadic, 3, "rcx", call_static::<*mut List>);
variadic!(call_nonvirtual_variadic, 4, "r8", call_nonvirtual::<*mut List>);
variadic!(new_object_variadic, 3, "rcx", new_object::<*mut List>);

fn gather(env: &Env, this: Handle, method: &'static Method, mut rest: impl Arguments) -> Result<SmallVec<[Value; 8]>> {
    method.class.link(env)?;
    let mut values = SmallVec::new();
    if !method.is_static() {
        values.push(env.object(this)?.into());
    }
    let kinds = &method.body().parameters[values.len()..];
    // SAFETY: native code passes the arguments that the method takes.
    values.extend(kinds.iter().map(|kind| env.import(*kind, unsafe { rest.next(*kind) })));
    Ok(values)
}
