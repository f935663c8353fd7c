//! Seawall's own threads, so that a busy or dead application runtime never looks like a dead Redis.

use std::cell::Cell;
use std::sync::LazyLock;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::{AbortHandle, JoinHandle};

fn start(name: &str, builder: &mut Builder) -> Runtime {
    let started = builder.thread_name(name).enable_all().build();
    started.expect("the operating system refused to start a thread for Seawall")
}

/// The one thread that runs timers and Redis connections. Users' loaders never run on it.
pub(crate) fn own() -> &'static Handle {
    static OWN: LazyLock<Runtime> =
        LazyLock::new(|| start("seawall", Builder::new_multi_thread().worker_threads(1)));
    OWN.handle()
}

/// Where users' futures run as tasks: the caller's Tokio runtime, or a spare one if it has none.
pub(crate) fn for_users() -> Handle {
    static SPARE: LazyLock<Runtime> =
        LazyLock::new(|| start("seawall-loads", &mut Builder::new_multi_thread()));
    Handle::try_current().unwrap_or_else(|_| SPARE.handle().clone())
}

thread_local! {
    static BLOCKING: Cell<bool> = const { Cell::new(false) };
    static RUNS_ASYNC_LOADS: Cell<bool> = const { Cell::new(false) };
}

/// Waits for one of Seawall's futures from a plain function. It needs no runtime.
///
/// ```
/// let (answer, _served) = seawall::block_on(seawall::observe(async { 6 * 7 }));
/// assert_eq!(answer, 42);
/// ```
pub fn block_on<F: Future>(future: F) -> F::Output {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            BLOCKING.set(self.0);
        }
    }
    let _restore = Restore(BLOCKING.replace(true));
    // Inside a Tokio task, a spent cooperative budget would never be refilled while we block.
    futures_lite::future::block_on(tokio::task::coop::unconstrained(future))
}

/// Notes that a call is starting on this thread, and says whether it is a blocking one.
pub(crate) fn start_call() -> bool {
    let blocking = BLOCKING.get();
    if !blocking {
        RUNS_ASYNC_LOADS.set(true);
    }
    blocking
}

/// Whether this thread is waiting in a plain function, and so runs nothing else.
pub(crate) fn is_blocking() -> bool {
    BLOCKING.get()
}

/// Whether a plain function is blocking a thread that async loads need in order to finish.
pub(crate) fn blocks_an_executor() -> bool {
    BLOCKING.get() && RUNS_ASYNC_LOADS.get()
}

/// A task that ends when its owner drops this.
#[derive(Debug)]
pub(crate) struct Task(AbortHandle);

impl Task {
    /// Runs `future` on Seawall's own thread.
    pub(crate) fn spawn(future: impl Future<Output = ()> + Send + 'static) -> Self {
        own().spawn(future).into()
    }
}

impl<T> From<JoinHandle<T>> for Task {
    fn from(task: JoinHandle<T>) -> Self {
        Self(task.abort_handle())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}
