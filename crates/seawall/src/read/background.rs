//! The read path run as a task, so that nobody waits for a refresh and no caller can abort a load.

use std::mem::take;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::{Answered, Loader, Miss, Read, Refresh};
use crate::call::Call;
use crate::context::Context;
use crate::failure::{Errors, Failure};
use crate::key::{Key, Value};
use crate::{Error, runtime};

impl<K: Key, V: Value> Miss<K, V> {
    /// [`load`](Self::load), as a task.
    #[inline(never)]
    pub fn load_in_background<L>(
        self,
        mut loader: L,
        errors: Errors<L::Error>,
    ) -> Pin<Box<impl Future<Output = Answered<L>>>>
    where
        L: Loader<K, V, Error: Send + 'static, Rows: Send, Load: Send, Answer: Send + 'static>
            + Send
            + 'static,
    {
        Box::pin(async move {
            let mut read = Read::new(self, errors, Refresh::Later)?;
            if read.store.shared.as_ref().is_none_or(|shared| shared.shelf.remote.has_started()) {
                read.board()?;
            }
            if read.is_answered() {
                let answer = read.conclude::<L>();
                if !read.to_refresh_later.is_empty() {
                    runtime::for_users().spawn(read.refresh(loader).in_current_span());
                }
                return Ok(answer);
            }

            let (call, cache, (reply, replied)) =
                (read.call.clone(), read.name(), oneshot::channel());
            let task = async move {
                runtime::start_call();
                let result = read.run(&mut loader).await;
                let _ = reply.send(result.map(|()| read.conclude::<L>()));
                read.refresh(loader).await;
            };
            let mut waiter = Waiter {
                call,
                task: runtime::for_users().spawn(task.in_current_span()),
                answered: false,
            };
            if let Ok(result) = replied.await {
                waiter.answered = true;
                return result;
            }
            match (&mut waiter.task).await.err().and_then(|error| error.try_into_panic().ok()) {
                Some(panic) => std::panic::resume_unwind(panic),
                None => Err(Failure::Cache(Error::Unavailable {
                    cache,
                    cause: "the runtime is shutting down".into(),
                })),
            }
        })
    }
}

/// A caller that gives up ends its task, unless that task has work to do for others.
struct Waiter {
    call: Arc<Call>,
    task: JoinHandle<()>,
    answered: bool,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if !self.answered && !self.call.has_led.load(Ordering::Relaxed) {
            self.task.abort();
        }
    }
}

impl<K: Key, V: Value, E> Read<K, V, E> {
    /// Nobody hears of a failure here: the entry stays, and backs off.
    async fn refresh<L: Loader<K, V, Error = E>>(mut self, mut loader: L) {
        let miss = Miss {
            keys: take(&mut self.to_refresh_later).into(),
            hits: Vec::new(),
            context: Context { handle: self.context.handle.clone(), ..Context::default() },
            needs_value: self.needs_value,
            store: Ok(self.store),
        };
        let Ok(mut read) = Read::new(miss, Errors { refusable: true, ..self.errors }, Refresh::Now)
        else {
            return;
        };
        let _ = read.run(&mut loader).await;
    }
}
