//! The pending exception.

use serval_runtime::{KnownMethod, Name, Thrown};

use crate::env::{Env, Handle, Text};

pub extern "C" fn throw(env: &Env, throwable: Handle) -> i32 {
    env.status(|| env.object(throwable).map(|throwable| env.pending.set(Some(Thrown(throwable)))))
}

pub extern "C" fn throw_new(env: &Env, class: Handle, message: Text) -> i32 {
    env.status(|| {
        let class = env.class(class)?;
        let throwable = match message.bytes() {
            Some(message) => {
                let message = crate::strings::decode(env, message)?;
                env.construct(class, "(Ljava/lang/String;)V", &[message.into()])?
            }
            None => env.construct(class, "()V", &[])?,
        };
        env.pending.set(Some(Thrown(throwable)));
        Ok(())
    })
}

/// This only moves the handle, which is safe outside the VM.
pub extern "C" fn check(env: &Env) -> bool {
    let pending = env.pending.take();
    let is_pending = pending.is_some();
    env.pending.set(pending);
    is_pending
}

pub extern "C" fn occurred(env: &Env) -> Handle {
    if !check(env) {
        return Handle::NULL;
    }
    env.inside(|| {
        let pending = env.pending.take();
        env.pending.set(pending.clone());
        Ok(env.local(pending.map(|thrown| thrown.0)))
    })
}

pub extern "C" fn clear(env: &Env) {
    env.inside(|| {
        env.pending.set(None);
        Ok(())
    });
}

pub extern "C" fn describe(env: &Env) {
    static PRINT: KnownMethod = KnownMethod::new("java/lang/Throwable", "printStackTrace", "()V");
    env.inside(|| {
        if let Some(thrown) = env.pending.take().filter(|thrown| !thrown.is("java/lang/ThreadDeath")) {
            eprint!("Exception in thread \"{}\" ", env.name());
            // This function leaves nothing pending, even when printing fails.
            let _ = PRINT.call(env, &[thrown.0.into()]);
        }
        Ok(())
    });
}

pub extern "C" fn fatal_error(env: &Env, message: Text) -> ! {
    env.enter();
    eprintln!("FATAL ERROR in native method: {}", Name::from(message.bytes().unwrap_or_default()));
    env.stack().iter().for_each(|frame| eprintln!("\tat {frame}"));
    std::process::abort()
}
