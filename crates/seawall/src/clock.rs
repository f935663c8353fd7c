//! Monotonic time in milliseconds. Ages never depend on a node's wall clock.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll};
use std::time::Duration;

use event_listener::Event;
use futures_util::future::BoxFuture;

use crate::runtime;

/// A moment on a [`Clock`], or a span between two.
pub(crate) type Millis = u64;

/// The longest span, about 35,000 years. Sums of a few cannot overflow, and Lua holds them exactly.
pub(crate) const FOREVER: Millis = 1 << 50;

/// Keeps "long ago" positive on a machine that has only just booted.
const ORIGIN: Millis = 1 << 40;

/// Two ticks of the operating system's coarse clock at its slowest.
const COARSE_ERROR: Millis = 20;

/// Rounds down, and saturates at [`FOREVER`].
pub(crate) fn millis(span: Duration) -> Millis {
    span.as_millis().min(FOREVER.into()) as Millis
}

/// The time that a [`Seawall`](crate::Seawall) handle goes by: the system's by default, or one that
/// a test moves by hand.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<Manual>>);

#[derive(Debug, Default)]
struct Manual {
    elapsed: AtomicU64,
    moved: Event,
}

impl Clock {
    /// A clock that stands still until [`advance`](Self::advance) moves it.
    pub fn manual() -> Self {
        Self(Some(Arc::default()))
    }

    /// Moves a manual clock forward, which ages entries and fires timeouts.
    ///
    /// # Panics
    ///
    /// If this is the system's clock.
    pub fn advance(&self, by: Duration) {
        let manual = self.0.as_ref().expect("only `Clock::manual()` can be advanced");
        manual.elapsed.fetch_add(millis(by), Ordering::SeqCst);
        manual.moved.notify(usize::MAX);
    }

    #[inline]
    pub(crate) fn now(&self) -> Millis {
        ORIGIN
            + match &self.0 {
                None => {
                    // Ticks are seconds in 32.32 fixed point.
                    let ticks = coarsetime::Instant::now_without_cache_update().as_ticks();
                    ((u128::from(ticks) * 1000) >> 32) as Millis
                }
                Some(manual) => manual.elapsed.load(Ordering::SeqCst),
            }
    }

    /// How far readings can be off. Lifetimes are cut by this much, so that none is ever overrun.
    pub(crate) fn error(&self) -> Millis {
        if self.0.is_some() { 0 } else { COARSE_ERROR }
    }

    /// Works on any executor. No timer is set until the first poll.
    pub(crate) async fn sleep_until(&self, deadline: Millis) {
        if deadline == Millis::MAX {
            return std::future::pending().await;
        }
        let Some(manual) = &self.0 else {
            return sleep(Duration::from_millis(deadline.saturating_sub(self.now()))).await;
        };
        loop {
            let moved = manual.moved.listen();
            if self.now() >= deadline {
                return;
            }
            moved.await;
        }
    }

    /// `None` if the deadline comes first. Work that is ready wins, however late it is polled.
    pub(crate) fn until<F: Future>(&self, deadline: Millis, work: F) -> Until<'_, F> {
        Until { work, clock: self, deadline, timer: None }
    }
}

pin_project_lite::pin_project! {
    /// Work that never waits pays for no timer, in time or in size.
    pub(crate) struct Until<'a, F> {
        #[pin]
        work: F,
        clock: &'a Clock,
        deadline: Millis,
        timer: Option<BoxFuture<'a, ()>>,
    }
}

impl<F: Future> Future for Until<'_, F> {
    type Output = Option<F::Output>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.work.poll(task) {
            return Poll::Ready(Some(output));
        }
        let timer =
            this.timer.get_or_insert_with(|| Box::pin(this.clock.sleep_until(*this.deadline)));
        timer.as_mut().poll(task).map(|()| None)
    }
}

/// Real time, on any executor: for waits on the network, which a manual clock does not move.
pub(crate) fn sleep(span: Duration) -> tokio::time::Sleep {
    let _own = runtime::own().enter();
    tokio::time::sleep(span)
}
