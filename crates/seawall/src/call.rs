//! One call on the read path, as the calls nested in it and the calls waiting for it see it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use event_listener::Event;
use parking_lot::Mutex;

use crate::Served;
use crate::guard::Permit;

#[derive(Default)]
pub(crate) struct Call {
    parent: Option<Arc<Call>>,
    /// It runs in a plain function, on a thread of its own.
    pub blocking: bool,
    state: Mutex<State>,
    /// It has led a flight, so others may be counting on it.
    pub has_led: AtomicBool,
    /// It found its own key in flight above it.
    pub reentered: AtomicBool,
    /// A load that holds a permit may be waiting for this call, which may so borrow one.
    pub wanted: Flag,
    /// An executor's thread is blocked until this call ends.
    pub hurried: Flag,
}

/// It is never lowered.
#[derive(Default)]
pub(crate) struct Flag {
    is_raised: AtomicBool,
    rose: Event,
}

impl Flag {
    pub(crate) fn raise(&self) {
        if !self.is_raised.swap(true, Ordering::SeqCst) {
            self.rose.notify(usize::MAX);
        }
    }

    pub(crate) async fn raised(&self) {
        let rose = self.rose.listen();
        if !self.is_raised.load(Ordering::SeqCst) {
            rose.await;
        }
    }
}

#[derive(Default)]
struct State {
    permit: Option<Permit>,
    nested_calls: u32,
    worst_used: Served,
}

impl Call {
    #[inline]
    pub(crate) fn new(parent: Option<Arc<Call>>, blocking: bool) -> Arc<Self> {
        Arc::new(Self { parent, blocking, ..Self::default() })
    }

    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Arc<Call>> {
        std::iter::successors(self.parent.as_ref(), |call| call.parent.as_ref())
    }

    #[inline]
    pub(crate) fn is_nested(&self) -> bool {
        self.parent.is_some()
    }

    pub(crate) fn want(&self) {
        self.wanted.raise();
    }

    pub(crate) fn hurry(&self) {
        self.hurried.raise();
        self.want();
    }

    /// Notes how a call nested in the running load was answered.
    pub(crate) fn used(&self, served: Served) {
        if served.is_doubtful() {
            let mut state = self.state.lock();
            state.worst_used = served.max(state.worst_used);
        }
    }

    #[inline]
    pub(crate) fn start_load(&self, permit: Option<Permit>) -> Running<'_> {
        let mut state = self.state.lock();
        (state.permit, state.worst_used) = (permit, Served::Loaded);
        Running(self)
    }

    /// Frees the parent's permit for nested loads while this call is under way.
    #[inline]
    pub(crate) fn borrow_from_parent(&self) -> Option<Loan> {
        let parent = self.parent.clone()?;
        let mut state = parent.state.lock();
        state.nested_calls += 1;
        if let Some(permit) = &mut state.permit {
            permit.lend();
        }
        drop(state);
        Some(Loan(parent))
    }
}

/// A load under way. Dropping it frees the permit.
pub(crate) struct Running<'a>(&'a Call);

impl Running<'_> {
    #[inline]
    pub(crate) fn finish(self) -> (Option<Permit>, Served) {
        let mut state = self.0.state.lock();
        let finished = (state.permit.take(), state.worst_used);
        drop(state);
        std::mem::forget(self);
        finished
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let permit = self.0.state.lock().permit.take();
        drop(permit);
    }
}

/// Dropping it gives the lender its permit back at once, room or not.
pub(crate) struct Loan(Arc<Call>);

impl Loan {
    /// Waits until the lender can go on under the ceiling.
    pub(crate) async fn repay(self) {
        let guard = {
            let state = self.0.state.lock();
            state.permit.as_ref().filter(|_| state.nested_calls == 1).map(Permit::guard)
        };
        let Some(guard) = guard else { return };
        let room = guard.room_to_resume().await;
        drop(self);
        drop(room);
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.nested_calls -= 1;
        if let (0, Some(permit)) = (state.nested_calls, &mut state.permit) {
            permit.take_back();
        }
    }
}
