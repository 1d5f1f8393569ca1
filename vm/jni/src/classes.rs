//! Classes, their reflected members, and the binding of their native methods.

use std::ops::ControlFlow;

use serval_runtime::class::Definition;
use serval_runtime::{Class, Field, KnownMethod, Loader, Method, Name, Result, exception};

use crate::env::{Env, Handle, Text};
use crate::hooks;

pub unsafe extern "C" fn define(env: &Env, name: Text, loader: Handle, bytes: *const u8, length: i32) -> Handle {
    env.inside(|| {
        let bytes = match usize::try_from(length) {
            // SAFETY: native code passes this many bytes.
            Ok(length) if !bytes.is_null() => unsafe { std::slice::from_raw_parts(bytes, length) }.to_vec(),
            _ => Vec::new(),
        };
        let definition = Definition { name: name.bytes().map(Name::from), ..Definition::default() };
        Ok(env.local(Loader::of(env.get(loader).as_ref()).define(env, bytes, definition)?))
    })
}

pub extern "C" fn find(env: &Env, name: Text) -> Handle {
    env.inside(|| {
        let name = name.bytes().ok_or_else(|| env.throw(exception::NO_CLASS_DEFINITION, "No class name given"))?;
        // HotSpot also takes a descriptor, and libraries have come to rely on that.
        let name = if let [b'L', inner @ .., b';'] = name { inner } else { name };
        let class = context_loader(env)?.resolve(env, name)?;
        let handle = env.local(class.mirror());
        class.initialize(env)?;
        Ok(handle)
    })
}

/// The loader of the running native method; of the class that loaded the library, in `JNI_OnLoad`; and the system loader
/// on a thread that native code has attached.
fn context_loader(env: &Env) -> Result<&'static Loader> {
    const LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";
    static LOADING_CLASS: KnownMethod = KnownMethod::new(LIBRARIES, "getFromClass", "()Ljava/lang/Class;");
    static SYSTEM_LOADER: KnownMethod =
        KnownMethod::new("java/lang/ClassLoader", "getSystemClassLoader", "()Ljava/lang/ClassLoader;");
    let mut caller = None;
    env.walk(|frame| {
        caller = Some(frame.method.class);
        ControlFlow::Break(())
    });
    Ok(match caller {
        Some(class) if class.name == LIBRARIES && class.loader.is_bootstrap() => {
            LOADING_CLASS.call(env, &[])?.object().map_or(class, |mirror| Class::from_mirror(&mirror)).loader
        }
        Some(class) => class.loader,
        None => Loader::of(SYSTEM_LOADER.call(env, &[])?.object().as_ref()),
    })
}

pub extern "C" fn superclass(env: &Env, class: Handle) -> Handle {
    env.inside(|| {
        let class = env.class(class)?;
        Ok(env.local(class.superclass.filter(|_| !class.is_interface()).map(Class::mirror)))
    })
}

pub extern "C" fn is_assignable(env: &Env, from: Handle, to: Handle) -> bool {
    env.inside(|| Ok(env.class(from)?.is_subtype_of(env.class(to)?)))
}

pub extern "C" fn allocate(env: &Env, class: Handle) -> Handle {
    env.inside(|| Ok(env.local(env.new_object(env.class(class)?)?)))
}

pub extern "C" fn class_of(env: &Env, object: Handle) -> Handle {
    env.inside(|| Ok(env.local(env.object(object)?.class().mirror())))
}

pub extern "C" fn is_instance(env: &Env, object: Handle, class: Handle) -> bool {
    env.inside(|| env.get(object).map_or(Ok(true), |object| Ok(object.is_instance_of(env.class(class)?))))
}

pub extern "C" fn module(env: &Env, class: Handle) -> Handle {
    static MODULE: KnownMethod = KnownMethod::new("java/lang/Class", "getModule", "()Ljava/lang/Module;");
    env.inside(|| {
        let class = env.object(class)?;
        if class.class() != MODULE.get().class {
            return Err(env.throw(exception::ILLEGAL_ARGUMENT, "Invalid class"));
        }
        Ok(env.local(MODULE.call(env, &[class.into()])?.object()))
    })
}

pub extern "C" fn from_reflected_method(env: &Env, reflected: Handle) -> Option<&'static Method> {
    env.inside(|| {
        let method = (hooks().method_from_reflected)(&env.object(reflected)?);
        method.class.initialize(env).map(|()| Some(method))
    })
}

pub extern "C" fn from_reflected_field(env: &Env, reflected: Handle) -> Option<&'static Field> {
    env.inside(|| {
        let field = (hooks().field_from_reflected)(&env.object(reflected)?);
        field.class.initialize(env).map(|()| Some(field))
    })
}

pub extern "C" fn to_reflected_method(env: &Env, _class: Handle, method: &'static Method) -> Handle {
    env.inside(|| Ok(env.local((hooks().reflect_method)(env, method)?)))
}

pub extern "C" fn to_reflected_field(env: &Env, _class: Handle, field: &'static Field) -> Handle {
    env.inside(|| Ok(env.local((hooks().reflect_field)(env, field)?)))
}

/// A `JNINativeMethod`.
#[repr(C)]
pub struct Registration {
    name: Text,
    descriptor: Text,
    function: usize,
}

pub unsafe extern "C" fn register_natives(env: &Env, class: Handle, list: *const Registration, count: i32) -> i32 {
    env.status(|| {
        let class = env.class(class)?;
        for index in 0..count.max(0) as usize {
            // SAFETY: native code passes this many.
            let Registration { name, descriptor, function } = unsafe { &*list.add(index) };
            let (name, descriptor) = (name.bytes().unwrap_or_default(), descriptor.bytes().unwrap_or_default());
            let found = class.ancestry().find_map(|class| class.declared_method(name, descriptor));
            let method = found.filter(|method| method.is_native()).ok_or_else(|| {
                let fault =
                    if found.is_some() { "is not declared as native" } else { "name or signature does not match" };
                let method = found.map_or_else(
                    || format!("{class}.{}{}", Name::from(name), Name::from(descriptor)),
                    ToString::to_string,
                );
                env.throw(exception::NO_SUCH_METHOD, format!("Method '{method}' {fault}"))
            })?;
            // SAFETY: native code vouches for the function.
            method.bind_native((*function != 0).then(|| unsafe { crate::bind(method, *function, false) }));
        }
        Ok(())
    })
}

pub extern "C" fn unregister_natives(env: &Env, class: Handle) -> i32 {
    env.status(|| {
        let natives = env.class(class)?.methods().iter().filter(|method| method.is_native());
        natives.for_each(|method| method.bind_native(None));
        Ok(())
    })
}
