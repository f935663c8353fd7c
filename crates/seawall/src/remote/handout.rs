//! Replies to many tasks for the price of waking one. That one passes the others theirs from its
//! own executor's thread, where waking a task is cheap.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The first receiver may not be polled. After this long, the sender serves the others itself.
const GRACE: Duration = Duration::from_millis(1);

pub(super) struct Sender<T>(oneshot::Sender<(T, Option<Arc<Others<T>>>)>);

pub(super) struct Receiver<T>(oneshot::Receiver<(T, Option<Arc<Others<T>>>)>);

struct Others<T>(Mutex<Vec<(Sender<T>, T)>>);

pub(super) fn channel<T>() -> (Sender<T>, Receiver<T>) {
    let (sender, receiver) = oneshot::channel();
    (Sender(sender), Receiver(receiver))
}

/// Only for Seawall's own thread.
pub(super) async fn send_all<T>(mut replies: impl ExactSizeIterator<Item = (Sender<T>, T)>) {
    let Some((first, reply)) = replies.next() else { return };
    let others = (replies.len() > 0).then(|| Arc::new(Others(Mutex::new(replies.collect()))));
    let was_heard = first.0.send((reply, others.clone())).is_ok();
    let Some(others) = others else { return };
    if was_heard {
        tokio::time::sleep(GRACE).await;
    }
    others.serve();
}

impl<T> Receiver<T> {
    /// `None` if the sender was dropped.
    pub(super) async fn receive(self) -> Option<T> {
        let (reply, others) = self.0.await.ok()?;
        others.inspect(|others| others.serve());
        Some(reply)
    }
}

impl<T> Others<T> {
    fn serve(&self) {
        let left = take(&mut *self.0.lock());
        left.into_iter().for_each(|(sender, reply)| _ = sender.0.send((reply, None)));
    }
}
