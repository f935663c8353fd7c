//! Seawall's own threads, so that a busy or dead application runtime never looks like a dead Redis.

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

/// Drives `future` on the calling thread, which is how plain functions share the async read path.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    // Inside a Tokio task, a spent cooperative budget would never be refilled while we block.
    futures_lite::future::block_on(tokio::task::coop::unconstrained(future))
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
