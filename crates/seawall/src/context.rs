//! What a cached call inherits from the code around it.
//!
//! The context is a thread-local that is swapped in for each poll. So it works on any executor and
//! in plain functions, and reaches `join!` but not `spawn`.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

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
    static CURRENT: RefCell<Option<Arc<Context>>> = const { RefCell::new(None) };
    /// All that a hit reads. It has no destructor, so reading it is one instruction.
    static DIVERTED: Cell<bool> = const { Cell::new(false) };
}

/// Whether even a hit has to look at the context.
#[inline]
pub(crate) fn is_diverted() -> bool {
    DIVERTED.get()
}

pub(crate) fn replace(context: Option<Arc<Context>>) -> Option<Arc<Context>> {
    DIVERTED.set(context.as_ref().is_some_and(|context| {
        context.handle.is_some() || context.bypasses_cache() || context.observer.is_some()
    }));
    CURRENT.try_with(|current| current.replace(context)).ok().flatten()
}

impl Context {
    pub(crate) fn current() -> Self {
        CURRENT
            .try_with(|current| current.borrow().as_deref().cloned())
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    /// Reads the current context, if there is one, without the cost of a copy.
    #[inline]
    pub(crate) fn peek(read: impl FnOnce(&Self)) {
        let _ = CURRENT.try_with(|current| current.borrow().as_deref().map(read));
    }

    pub(crate) fn bypasses_cache(&self) -> bool {
        self.uncached || self.transaction.is_some()
    }

    /// Tells the observer and the enclosing load how a call was answered.
    pub(crate) fn report(&self, served: Served) {
        if let Some(observer) = &self.observer {
            let mut worst = observer.lock();
            *worst = served.max(*worst);
        }
        if let Some(parent) = &self.loading {
            parent.used(served);
        }
    }

    pub(crate) fn enter<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Context>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace(self.0.take());
            }
        }
        let _restore = Restore(replace(Some(self.clone())));
        if self.loading.as_ref().is_some_and(|call| call.is_nested()) {
            // The read path's frames must not overflow a recursion that fitted without the cache.
            stacker::maybe_grow(STACK_NEEDED, STACK_ADDED, work)
        } else {
            work()
        }
    }

    pub(crate) fn around<F>(self: Arc<Self>, future: F) -> Within<F> {
        Within { future, context: self }
    }
}

pin_project_lite::pin_project! {
    pub(crate) struct Within<F> {
        #[pin]
        future: F,
        context: Arc<Context>,
    }
}

impl<F: Future> Future for Within<F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, task: &mut std::task::Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        this.context.enter(|| this.future.poll(task))
    }
}

/// Runs `future` in the current context with one change.
pub(crate) async fn with<F: Future>(change: impl FnOnce(&mut Context), future: F) -> F::Output {
    let mut context = Context::current();
    change(&mut context);
    Arc::new(context).around(future).await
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
