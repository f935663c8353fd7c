//! Concurrent calls of one kind travel together: one task, one timer and one write for them all,
//! and one MGET for their GETs.
//!
//! Waking a thread costs more than all the rest of a call, so a convoy does it once each way. On
//! the way out, a rider lets its executor's other ready tasks board before it calls Seawall's
//! thread. On the way back, the outcomes go in one [`handout`]. Nobody waits for company that is
//! not ready to run, and no rider depends on another being polled.

use std::mem::replace;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::shelf::Shelf;
use super::{Budget, handout};
use crate::runtime;

const MOST_RIDERS: usize = 128;

/// Nobody has an answer until all have, so large values travel in small convoys.
const MOST_BYTES: usize = 128 << 10;

/// One entry's part in a call to Redis.
pub(super) trait Errand: Send + Sized + 'static {
    type Outcome: Send + 'static;

    /// Other nodes wait for it, so it leaves even if its caller is not polled again.
    const IS_URGENT: bool = false;

    fn convoy(shelf: &Shelf) -> &Convoy<Self>;

    fn name(&self) -> &str;

    /// An outcome for each errand, or none at all.
    fn run(
        shelf: Arc<Shelf>,
        errands: Vec<Self>,
    ) -> impl Future<Output = Vec<Self::Outcome>> + Send + 'static;
}

/// Aligned, because every rider writes here and reads the shelf around it.
#[repr(align(128))]
pub(super) struct Convoy<E: Errand> {
    boarding: Mutex<Boarding<E>>,
    /// The number of the last convoy that Seawall's thread was called for.
    called: AtomicU64,
    /// Calls have overlapped of late. A lone caller would yield for nothing.
    expects_company: AtomicBool,
}

struct Boarding<E: Errand> {
    number: u64,
    riders: Vec<Rider<E>>,
}

/// A single read's part crosses between threads without an allocation.
pub(crate) type Few<T> = SmallVec<[T; 1]>;

struct Rider<E: Errand> {
    errands: Few<E>,
    patience: Duration,
    reply: handout::Sender<(Few<E::Outcome>, Duration)>,
}

impl<E: Errand> Default for Convoy<E> {
    fn default() -> Self {
        Self {
            boarding: Mutex::new(Boarding { number: 1, riders: Vec::new() }),
            called: 0.into(),
            expects_company: false.into(),
        }
    }
}

/// A place in a convoy. Dropping it sends the convoy off, so a cancelled call strands nothing.
struct Boarded<'a, E: Errand> {
    shelf: &'a Arc<Shelf>,
    convoy: &'a Convoy<E>,
    number: u64,
}

impl<E: Errand> Drop for Boarded<'_, E> {
    fn drop(&mut self) {
        let called = &self.convoy.called;
        if called.load(Relaxed) < self.number
            && called.fetch_max(self.number, Relaxed) < self.number
        {
            runtime::own().spawn(depart::<E>(self.shelf.clone()));
        }
    }
}

impl Shelf {
    /// Runs the errands to their end, and returns no outcomes if `budget` runs out first.
    pub(super) async fn send<E: Errand>(
        self: &Arc<Self>,
        errands: Few<E>,
        budget: &mut Budget,
    ) -> Few<E::Outcome> {
        let (reply, replied) = handout::channel();
        let rider = Rider { errands, patience: budget.0, reply };
        // A convoy is as patient as its least patient rider, and as slow as its slowest shard.
        if rider.errands.len() > 1 || rider.patience < self.remote.timeout / 4 * 3 {
            runtime::own().spawn(travel(self.clone(), vec![rider]));
        } else {
            let boarded = self.board(rider);
            if !E::IS_URGENT
                && boarded.convoy.expects_company.load(Relaxed)
                && !runtime::is_blocking()
            {
                futures_lite::future::yield_now().await;
            }
        }
        let (outcomes, took) = replied.receive().await.unwrap_or_default();
        budget.0 = budget.0.saturating_sub(took);
        outcomes
    }

    fn board<E: Errand>(self: &Arc<Self>, rider: Rider<E>) -> Boarded<'_, E> {
        let convoy = E::convoy(self);
        let mut boarding = convoy.boarding.lock();
        boarding.riders.push(rider);
        Boarded { shelf: self, convoy, number: boarding.number }
    }
}

async fn depart<E: Errand>(shelf: Arc<Shelf>) {
    let riders = {
        let convoy = E::convoy(&shelf);
        let mut boarding = convoy.boarding.lock();
        let count = boarding.riders.len();
        convoy.expects_company.store(count > 1, Relaxed);
        boarding.number += 1;
        replace(&mut boarding.riders, Vec::with_capacity(count.min(MOST_RIDERS)))
    };
    let room = shelf.entries_in(MOST_BYTES).min(MOST_RIDERS);
    let mut convoys: Vec<(usize, Vec<Rider<E>>)> = Vec::new();
    let expected = room.min(riders.len());
    for rider in riders {
        let shard = rider
            .errands
            .first()
            .map_or(0, |errand| shelf.remote.link.shard_id(|| shelf.remote.key(errand.name())));
        match convoys
            .iter_mut()
            .rfind(|(other, _)| *other == shard)
            .filter(|(_, riders)| riders.len() < room)
        {
            Some((_, riders)) => riders.push(rider),
            None => {
                let mut riders = Vec::with_capacity(expected);
                riders.push(rider);
                convoys.push((shard, riders));
            }
        }
    }
    let Some((_, last)) = convoys.pop() else { return };
    for (_, riders) in convoys {
        tokio::spawn(travel(shelf.clone(), riders));
    }
    travel(shelf, last).await;
}

async fn travel<E: Errand>(shelf: Arc<Shelf>, riders: Vec<Rider<E>>) {
    let patience = riders.iter().map(|rider| rider.patience).min().unwrap_or_default();
    let (mut errands, mut replies) =
        (Vec::with_capacity(riders.len()), Vec::with_capacity(riders.len()));
    for rider in riders {
        replies.push((rider.errands.len(), rider.reply));
        errands.extend(rider.errands);
    }
    // Timed here, so a caller that is slow to be polled is not charged for it.
    let (began, mut work) = (Instant::now(), Box::pin(E::run(shelf, errands)));
    let outcomes = tokio::time::timeout(patience, &mut work).await.ok();
    let (late, took) = (outcomes.is_none(), began.elapsed());
    let mut outcomes = outcomes.unwrap_or_default().into_iter();
    let replies = replies.into_iter();
    let replies =
        replies.map(|(count, reply)| (reply, (outcomes.by_ref().take(count).collect(), took)));
    handout::send_all(replies).await;
    if late {
        work.await;
    }
}
