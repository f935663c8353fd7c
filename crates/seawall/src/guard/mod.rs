//! What stands between loads and one source: the ceiling, the queue, the rate and the breaker.

mod breaker;
mod queue;
mod rate;
mod steering;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_lite::future::{or, pending};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;

use self::breaker::Breaker;
use self::queue::{Place, Queue};
use self::rate::Pacer;
use crate::call::Call;
use crate::clock::Millis;
use crate::config::Limits;
use crate::control::Steering;
use crate::{Clock, Priority, runtime};

/// An optional load that has queued this long is shed: the source is under pressure.
const OPTIONAL_WAIT: Millis = 100;

pub(crate) struct Guard {
    source: String,
    limits: Limits,
    clock: Clock,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queue: Queue,
    breaker: Breaker,
    pacer: Pacer,
    rechecks: u32,
    steering: Steering,
}

/// How badly a caller needs its load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// It holds an unconfirmed entry: no queueing, and half the permits at most.
    Recheck,
    /// It can do without: no queueing.
    Refresh,
    /// It queues, within the limits, until this deadline.
    Value(Millis),
    /// It cannot be refused.
    Unconditional,
}

pub(crate) struct Request<'a> {
    pub call: &'a Call,
    pub need: Need,
    pub priority: Priority,
    /// Its cache's last load failed. Caches that merely share the source are not cut off with it.
    /// It may change while the request is in the queue.
    pub failing: &'a AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Overloaded(&'static str),
    BreakerOpen,
    Deadline,
}

const NO_PERMIT: Refusal = Refusal::Overloaded("no permit is free (option `max_loads`)");
const QUEUE_FULL: Refusal =
    Refusal::Overloaded("the queue is full (options `max_loads` and `max_queue`)");
const WAITED_TOO_LONG: Refusal =
    Refusal::Overloaded("its turn did not come in time (option `max_wait`)");
const SHED: Refusal =
    Refusal::Overloaded("optional loads are shed under pressure (option `priority`)");
const DEGRADED: Refusal = Refusal::Overloaded("the fleet is degraded (command `seawall degrade`)");
const TOO_FAST: Refusal = Refusal::Overloaded("too many loads a second (option `rate`)");

impl Guard {
    pub(crate) fn new(source: String, limits: Limits, clock: Clock) -> Arc<Self> {
        let mut state = State::default();
        state.queue.ceiling = limits.max_loads;
        Arc::new(Self { source, limits, clock, state: Mutex::new(state) })
    }

    #[inline]
    fn state(&self) -> MutexGuard<'_, State> {
        #[cfg(test)]
        crate::interleavings::switch();
        self.state.lock()
    }

    pub(crate) async fn admit(
        self: &Arc<Self>,
        request: &Request<'_>,
        now: Millis,
    ) -> Result<Permit, Refusal> {
        match self.enter(request, now)? {
            Ok(permit) if self.limits.rate.is_none() && !self.heeds_breaker(request) => Ok(permit),
            // Boxed, so that a load that goes straight in does not pay for the size of a wait.
            entered => Box::pin(self.wait_for_turn(entered, request, now)).await,
        }
    }

    async fn wait_for_turn(
        &self,
        entered: Result<Permit, Ticket>,
        request: &Request<'_>,
        now: Millis,
    ) -> Result<Permit, Refusal> {
        let (limit, too_late) = self.wait_limit(request, now);
        let mut permit = match entered {
            Ok(permit) => permit,
            Err(ticket) => {
                self.clock.until(limit, ticket.turn(Some(request.call))).await.ok_or(too_late)??
            }
        };
        if let Some(rate) = self.limits.rate {
            let now = self.clock.now();
            let turn = self.state().pacer.book(rate, now, limit).ok_or(TOO_FAST)?;
            if turn > now {
                self.clock.sleep_until(turn).await;
            }
        }
        if self.heeds_breaker(request) {
            let (mut state, now) = (self.state(), self.clock.now());
            if state.breaker.refuses(now) {
                drop(state);
                return Err(Refusal::BreakerOpen);
            }
            if state.breaker.is_open() {
                state.breaker.start_trial(now);
                permit.trial = true;
            }
        }
        Ok(permit)
    }

    /// A place for a load that lent its own and is about to go on.
    pub(crate) async fn room_to_resume(self: &Arc<Self>) -> Option<Permit> {
        let ticket = {
            let mut state = self.state();
            if state.queue.has_room(true) {
                return Some(self.permit(&mut state, false));
            }
            self.ticket(&mut state, None, false)
        };
        ticket.turn(None).await.ok()
    }

    #[inline]
    fn heeds_breaker(&self, request: &Request) -> bool {
        self.limits.breaker
            && request.failing.load(Ordering::Relaxed)
            && request.need != Need::Unconditional
    }

    fn wait_limit(&self, request: &Request, now: Millis) -> (Millis, Refusal) {
        match request.need {
            Need::Recheck | Need::Refresh => (now, NO_PERMIT),
            Need::Unconditional => (Millis::MAX, Refusal::Deadline),
            Need::Value(deadline) => {
                let max_wait = self.limits.max_wait.map(|wait| (now + wait, WAITED_TOO_LONG));
                let optional =
                    (request.priority == Priority::Optional).then_some((now + OPTIONAL_WAIT, SHED));
                let limits = max_wait.into_iter().chain(optional);
                limits.fold((deadline, Refusal::Deadline), |first, next| {
                    if next.0 < first.0 { next } else { first }
                })
            }
        }
    }

    #[inline]
    fn enter(
        self: &Arc<Self>,
        request: &Request,
        now: Millis,
    ) -> Result<Result<Permit, Ticket>, Refusal> {
        let mut state = self.state();
        if self.heeds_breaker(request) && state.breaker.refuses(now) {
            return Err(Refusal::BreakerOpen);
        }
        if request.need != Need::Unconditional && state.steering.sheds(request.priority, now) {
            return Err(DEGRADED);
        }
        let recheck = request.need == Need::Recheck;
        if recheck && state.rechecks >= (state.queue.ceiling / 2).max(1) {
            return Err(NO_PERMIT);
        }
        let nested = request.call.is_nested();
        if state.queue.has_room(nested) {
            return Ok(Ok(self.permit(&mut state, recheck)));
        }
        if request.need <= Need::Refresh {
            return Err(NO_PERMIT);
        }
        let rank = (!nested).then_some(request.priority);
        let refusable = request.need != Need::Unconditional && !runtime::blocks_an_executor();
        if refusable
            && state.queue.len() >= self.limits.max_queue as usize
            && !state.queue.push_out_below(rank)
        {
            return Err(QUEUE_FULL);
        }
        Ok(Err(self.ticket(&mut state, rank, refusable)))
    }

    #[inline]
    fn permit(self: &Arc<Self>, state: &mut State, recheck: bool) -> Permit {
        let hurried = runtime::blocks_an_executor();
        state.queue.admitted += 1;
        state.queue.running_hurried += u32::from(hurried);
        state.rechecks += u32::from(recheck);
        Permit { guard: self.clone(), lent: false, hurried, recheck, trial: false, healthy: None }
    }

    fn ticket(
        self: &Arc<Self>,
        state: &mut State,
        rank: Option<Priority>,
        refusable: bool,
    ) -> Ticket {
        let (place, told) = state.queue.join(rank, refusable);
        if runtime::blocks_an_executor() {
            state.queue.hurry(place);
        }
        Ticket { guard: self.clone(), place, told }
    }
}

/// A place in the queue.
struct Ticket {
    guard: Arc<Guard>,
    place: Place,
    told: oneshot::Receiver<bool>,
}

impl Ticket {
    async fn turn(mut self, call: Option<&Call>) -> Result<Permit, Refusal> {
        let borrow_when_wanted = async {
            if let Some(call) = call {
                call.wanted.raised().await;
                self.guard.state().queue.let_borrow(self.place);
                call.hurried.raised().await;
                self.guard.state().queue.hurry(self.place);
            }
            pending().await
        };
        match or(&mut self.told, borrow_when_wanted).await {
            Ok(hurried) => Ok(Permit {
                guard: self.guard.clone(),
                lent: false,
                hurried,
                recheck: false,
                trial: false,
                healthy: None,
            }),
            _ => Err(QUEUE_FULL),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let queue = &mut self.guard.state().queue;
        queue.leave(self.place);
        if let Ok(hurried) = self.told.try_recv() {
            queue.running_hurried -= u32::from(hurried);
            queue.admitted -= 1;
            queue.admit_waiters();
        }
    }
}

/// The right to run one load.
pub(crate) struct Permit {
    guard: Arc<Guard>,
    lent: bool,
    hurried: bool,
    recheck: bool,
    trial: bool,
    healthy: Option<bool>,
}

impl Permit {
    pub(crate) fn guard(&self) -> Arc<Guard> {
        self.guard.clone()
    }

    pub(crate) fn lend(&mut self) {
        if !std::mem::replace(&mut self.lent, true) {
            let queue = &mut self.guard.state.lock().queue;
            queue.lent += 1;
            queue.running_hurried -= u32::from(self.hurried);
            queue.admit_waiters();
        }
    }

    pub(crate) fn take_back(&mut self) {
        if std::mem::take(&mut self.lent) {
            let queue = &mut self.guard.state.lock().queue;
            queue.lent -= 1;
            queue.running_hurried += u32::from(self.hurried);
            queue.admit_waiters();
        }
    }

    /// Ends the load. An ordinary error is healthy: the source answered.
    #[inline]
    pub(crate) fn report(mut self, healthy: bool) {
        self.healthy = Some(healthy);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let guard = &self.guard;
        let mut state = guard.state();
        match self.healthy {
            Some(true) => state.breaker.record(&guard.source, true, 0),
            Some(false) if guard.limits.breaker => {
                state.breaker.record(&guard.source, false, guard.clock.now())
            }
            None if self.trial => state.breaker.cancel_trial(),
            _ => {}
        }
        state.rechecks -= u32::from(self.recheck);
        state.queue.lent -= u32::from(self.lent);
        state.queue.running_hurried -= u32::from(self.hurried && !self.lent);
        state.queue.admitted -= 1;
        state.queue.admit_waiters();
    }
}
