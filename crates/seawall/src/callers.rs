//! The miss budget: a caller that keeps asking for absent keys gets no more loads for a while.
//!
//! Only callers that have been told "absent" are remembered, in a bounded table that favours the
//! most frequent. So a stream of new names neither grows it nor frees the worst offender.

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use crate::context::{self, Context};
use crate::local::{Bounds, Class, Local};
use crate::{Clock, Eviction};

const MOST_CALLERS: u64 = 10_000;
const MINUTE_IN_MICROS: u64 = 60_000_000;

/// 128 bits of a keyed hash of the name, so that a name of any length costs the same.
pub(crate) type Caller = [u64; 2];

/// Runs `future` on behalf of the caller called `name`, such as an address or a tenant.
///
/// A caller may be told "absent" `miss_budget` times a minute by each cache. Past that, its calls
/// that need a load fail with [`Error::OverBudget`](crate::Error::OverBudget). Its cache hits, and
/// all other callers, are untouched. The scope reaches `join!`, but not spawned tasks.
pub fn caller<N: Hash, F: Future>(
    name: N,
    future: F,
) -> impl Future<Output = F::Output> + use<N, F> {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let caller = [0_u8, 1].map(|half| KEYS.hash_one((half, &name)));
    context::with(move |context| context.caller = Some(caller), future)
}

pub(crate) struct Callers {
    /// For each, the microsecond at which its budget will be whole again.
    table: OnceLock<Local<Caller, AtomicU64>>,
    /// The microseconds that one "absent" takes to earn back.
    cost: u64,
    budget: u64,
    clock: Clock,
}

impl Callers {
    pub(crate) fn new(budget: u32, clock: Clock) -> Self {
        let budget = u64::from(budget);
        Self { table: OnceLock::new(), cost: MINUTE_IN_MICROS / budget, budget, clock }
    }

    /// The context's caller, if it has one, was told "absent".
    #[inline]
    pub(crate) fn charge(&self, context: &Context) {
        context.caller.inspect(|caller| self.charge_to(caller));
    }

    fn charge_to(&self, caller: &Caller) {
        let now = self.clock.now() * 1_000;
        // However much it asked, a caller that stops has its whole budget back within a minute.
        let charged = |whole_at: u64| (whole_at.max(now) + self.cost).min(now + MINUTE_IN_MICROS);
        let bounds = Bounds { entries: MOST_CALLERS, bytes: None };
        let table = self.table.get_or_init(|| Local::new(bounds, Eviction::Lfu));
        let charge = |whole_at: &AtomicU64| {
            _ = whole_at.fetch_update(Relaxed, Relaxed, |at| Some(charged(at)))
        };
        if table.get(caller, charge).is_none() {
            table.insert(*caller, charged(now).into(), 0, Class::Value);
        }
    }

    #[inline]
    pub(crate) fn has_overspent(&self, context: &Context) -> bool {
        let Some((caller, table)) = context.caller.as_ref().zip(self.table.get()) else {
            return false;
        };
        let limit = self.clock.now() * 1_000 + (self.budget - 1) * self.cost;
        table.get(caller, |whole_at| self.cost > 0 && whole_at.load(Relaxed) > limit) == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_of_new_names_is_bounded_and_frees_no_offender() {
        let callers = Callers::new(20, Clock::manual());
        let named = |name: u64| Context { caller: Some([name, name]), ..Context::default() };
        (0..20).for_each(|_| callers.charge(&named(0)));
        for name in 1..5 * MOST_CALLERS {
            callers.charge(&named(name));
            assert!(name % 1_000 != 0 || callers.has_overspent(&named(0)));
        }
        assert_eq!(callers.table.get().map(|table| table.usage().entries), Some(MOST_CALLERS));
    }
}
