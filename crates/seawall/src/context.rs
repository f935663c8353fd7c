//! What a cached call inherits from the code around it.
//!
//! The context is a thread-local that is swapped in for each poll. So it works on any executor and
//! in plain functions, and reaches `join!` but not `spawn`.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::call::Call;
use crate::callers::Caller;
use crate::write::Evictions;
use crate::{Seawall, Served};

const STACK_NEEDED: usize = 256 << 10;
const STACK_ADDED: usize = 4 << 20;

#[derive(Clone, Default)]
pub(crate) struct Context {
    /// Stands in for the process-wide default.
    pub handle: Option<Seawall>,
    /// The evictions that wait for the enclosing transaction's end.
    pub transaction: Option<Arc<Mutex<Evictions>>>,
    pub uncached: bool,
    pub observer: Option<Arc<Mutex<Served>>>,
    /// Whose miss budget the call spends.
    pub caller: Option<Caller>,
    /// The call whose loader is running.
    pub loading: Option<Arc<Call>>,
}

thread_local! {
    static CURRENT: RefCell<Context> = const { RefCell::new(Context::NONE) };
    /// All that a hit reads. It has no destructor, so reading it is one instruction.
    static DIVERTED: Cell<bool> = const { Cell::new(false) };
}

/// Whether even a hit has to look at the context.
#[inline]
pub(crate) fn is_diverted() -> bool {
    DIVERTED.get()
}

impl Context {
    const NONE: Self = Self {
        handle: None,
        transaction: None,
        uncached: false,
        observer: None,
        caller: None,
        loading: None,
    };

    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.try_with(|current| current.borrow().clone()).unwrap_or_default()
    }

    /// Reads the current context without the cost of a copy.
    #[inline]
    pub(crate) fn peek(read: impl FnOnce(&Self)) {
        let _ = CURRENT.try_with(|current| read(&current.borrow()));
    }

    /// Trades places with the current context.
    pub(crate) fn swap_in(&mut self) {
        let _ = CURRENT.try_with(|current| {
            DIVERTED.set(self.handle.is_some() || self.bypasses_cache() || self.observer.is_some());
            std::mem::swap(self, &mut current.borrow_mut());
        });
    }

    #[inline]
    pub(crate) fn bypasses_cache(&self) -> bool {
        self.uncached || self.transaction.is_some()
    }

    /// What the loader of `call` runs in. It spends no miss budget: others may be waiting for it.
    #[inline]
    pub(crate) fn for_load(&self, call: &Arc<Call>) -> Self {
        Self {
            handle: self.handle.clone(),
            transaction: self.transaction.clone(),
            uncached: self.uncached,
            observer: None,
            caller: None,
            loading: Some(call.clone()),
        }
    }

    /// Tells the observer and the enclosing load how a call was answered.
    #[inline]
    pub(crate) fn report(&self, served: Served) {
        if let Some(observer) = &self.observer {
            let mut worst = observer.lock();
            *worst = served.max(*worst);
        }
        if let Some(parent) = &self.loading {
            parent.used(served);
        }
    }

    #[inline]
    pub(crate) fn enter<T>(&mut self, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a mut Context);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.swap_in();
            }
        }
        let is_nested = self.loading.as_ref().is_some_and(|call| call.is_nested());
        self.swap_in();
        let _restore = Restore(self);
        if is_nested {
            // The read path's frames must not overflow a recursion that fitted without the cache.
            stacker::maybe_grow(STACK_NEEDED, STACK_ADDED, work)
        } else {
            work()
        }
    }
}

/// Runs `future` in the current context with one change.
pub(crate) async fn with<F: Future>(change: impl FnOnce(&mut Context), future: F) -> F::Output {
    let (mut context, mut future) = (Context::current(), pin!(future));
    change(&mut context);
    poll_fn(|task| context.enter(|| future.as_mut().poll(task))).await
}

/// Runs `future` with every cached call in it going straight to its loader. Nothing is read from
/// the cache or stored in it; the ceiling on loads still applies.
pub async fn uncached<F: Future>(future: F) -> F::Output {
    with(|context| context.uncached = true, future).await
}

/// Runs `future` and says how its cached calls were answered. Of several, it reports the one
/// furthest from a plain hit. Failed calls do not count, and with no answer it is `Served::Local`.
pub async fn observe<F: Future>(future: F) -> (F::Output, Served) {
    let observer = Arc::new(Mutex::new(Served::Local));
    let output = with(|context| context.observer = Some(observer.clone()), future).await;
    let served = *observer.lock();
    Context::current().report(served);
    (output, served)
}
