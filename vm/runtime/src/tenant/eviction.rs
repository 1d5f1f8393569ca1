//! Unwinding threads out of a tenant's code.
//!
//! An evicted thread throws `ThreadDeath` at each poll in the tenant's own frames, and where it would block. So shared code
//! is never stopped between two of its statements, and `finally` blocks run. Catching the error is no use, since the next
//! loop or call throws again; after some rounds of that, the tenant's handlers are passed over.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::Tenant;
use crate::{Class, Result, Thread};

const ROUNDS_WITH_HANDLERS: u32 = 16;

/// Library code that can compute without end, but only on what its caller gave it.
const SELF_CONTAINED: [&str; 4] = ["java/util/regex/", "java/math/", "java/util/HashMap", "java/util/TreeMap"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// Throws in the tenant's frames, and from sleeping and waiting.
    Sound,
    /// Also throws from entering a monitor in shared code, which may leave its work half done; from parking, which may
    /// leave a dead entry in the queue of a lock; and out of long computations.
    LastResort,
}

pub(crate) struct Eviction {
    tenant: Arc<Tenant>,
    /// The thread is the tenant's own and must end. Any other goes on once it has left the tenant's code.
    must_end: bool,
    force: Force,
    rounds: u32,
}

/// Where a thread asks whether it is being evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Point {
    Poll,
    Block,
    Lock,
    Park,
}

impl Tenant {
    /// Whether its code is on the thread's stack. The thread is the current one, or the world is stopped.
    pub fn is_on_stack(&self, thread: &Thread) -> bool {
        let mut found = false;
        thread.walk(|frame| {
            found = self.has_class(frame.method.class);
            if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        found
    }

    /// Unwinds a thread, which is another than the caller, out of this tenant's code, and with `must_end` all the way.
    pub fn evict(self: &Arc<Self>, thread: &Thread, must_end: bool, force: Force) {
        let mut eviction = thread.eviction.lock();
        let rounds = eviction.as_ref().map_or(0, |earlier| earlier.rounds);
        *eviction = Some(Eviction { tenant: self.clone(), must_end, force, rounds });
        thread.arm_eviction(true);
    }
}

impl Thread {
    /// Throws if the current thread is being evicted, and this is a place to do it.
    #[inline]
    pub(crate) fn check_eviction(&self, point: Point) -> Result<()> {
        if self.is_being_evicted() { self.answer_eviction(point) } else { Ok(()) }
    }

    #[cold]
    fn answer_eviction(&self, point: Point) -> Result<()> {
        let mut guard = self.eviction.lock();
        let Some(eviction) = guard.as_mut() else { return Ok(()) };
        // What the innermost frame of the tenant has called.
        let (mut callees, mut is_self_contained, mut is_on_stack) = (0, true, false);
        self.walk(|frame| {
            let class = frame.method.class;
            is_on_stack = eviction.tenant.has_class(class);
            if is_on_stack {
                return ControlFlow::Break(());
            }
            callees += 1;
            is_self_contained &= SELF_CONTAINED.iter().any(|prefix| class.name.starts_with(prefix.as_bytes()));
            ControlFlow::Continue(())
        });
        if !is_on_stack && !eviction.must_end {
            *guard = None;
            self.arm_eviction(false);
            return Ok(());
        }
        let is_due = match point {
            Point::Poll => is_on_stack && (callees == 0 || (is_self_contained && eviction.force == Force::LastResort)),
            Point::Block => true,
            Point::Lock => (is_on_stack && callees == 0) || eviction.force == Force::LastResort,
            Point::Park => eviction.force == Force::LastResort,
        };
        if !is_due || self.is_initializing_shared_class.get() {
            return Ok(());
        }
        eviction.rounds += 1;
        let message = format!("{} has been stopped", eviction.tenant.name);
        drop(guard);
        Err(self.thread_death(&message))
    }

    /// Whether the handlers in this class's methods no longer catch anything on the current thread.
    #[inline]
    pub fn ignores_handlers_of(&self, class: &Class) -> bool {
        let ignores = |eviction: &Eviction| eviction.rounds > ROUNDS_WITH_HANDLERS && eviction.tenant.has_class(class);
        self.is_being_evicted() && self.eviction.lock().as_ref().is_some_and(ignores)
    }

    /// Ends the eviction of a thread that has been unwound all the way. Tells whether there was one.
    pub(crate) fn end_eviction(&self) -> bool {
        let mut eviction = self.eviction.lock();
        self.arm_eviction(false);
        eviction.take().is_some()
    }
}
