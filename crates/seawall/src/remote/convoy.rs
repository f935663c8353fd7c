//! Concurrent calls of one kind travel together: one task, one timer and one write for them all,
//! and one MGET for their GETs. Nobody waits for company: a convoy is whoever has come by the time
//! that Seawall's thread gets to it.

use std::mem::take;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::oneshot;

use super::Budget;
use super::shelf::Shelf;
use crate::runtime;

const MOST_RIDERS: usize = 128;

/// Nobody has an answer until all have, so large values travel in small convoys.
const MOST_BYTES: usize = 128 << 10;

/// One entry's part in a call to Redis.
pub(super) trait Errand: Send + Sized + 'static {
    type Outcome: Send + 'static;

    fn convoy(shelf: &Shelf) -> &Convoy<Self>;

    fn name(&self) -> &str;

    /// An outcome for each errand, or none at all.
    fn run(
        shelf: Arc<Shelf>,
        errands: Vec<Self>,
    ) -> impl Future<Output = Vec<Self::Outcome>> + Send + 'static;
}

pub(super) struct Convoy<E: Errand>(Mutex<Vec<Rider<E>>>);

/// A single read's part crosses between threads without an allocation.
pub(crate) type Few<T> = SmallVec<[T; 1]>;

struct Rider<E: Errand> {
    errands: Few<E>,
    patience: Duration,
    reply: oneshot::Sender<(Few<E::Outcome>, Duration)>,
}

impl<E: Errand> Default for Convoy<E> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl Shelf {
    /// Runs the errands to their end, and returns no outcomes if `budget` runs out first.
    pub(super) async fn send<E: Errand>(
        self: &Arc<Self>,
        errands: Few<E>,
        budget: &mut Budget,
    ) -> Few<E::Outcome> {
        let (reply, replied) = oneshot::channel();
        let rider = Rider { errands, patience: budget.0, reply };
        // A convoy is as patient as its least patient rider, and as slow as its slowest shard.
        if rider.errands.len() > 1 || rider.patience < self.remote.timeout / 4 * 3 {
            runtime::own().spawn(travel(self.clone(), vec![rider]));
        } else {
            let mut riders = E::convoy(self).0.lock();
            riders.push(rider);
            if riders.len() == 1 {
                drop(riders);
                runtime::own().spawn(depart::<E>(self.clone()));
            }
        }
        let (outcomes, took) = replied.await.unwrap_or_default();
        budget.0 = budget.0.saturating_sub(took);
        outcomes
    }
}

async fn depart<E: Errand>(shelf: Arc<Shelf>) {
    let riders = take(&mut *E::convoy(&shelf).0.lock());
    let room = shelf.entries_in(MOST_BYTES).min(MOST_RIDERS);
    let mut convoys: Vec<(usize, Vec<Rider<E>>)> = Vec::new();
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
            None => convoys.push((shard, vec![rider])),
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
    let (began, mut work) = (Instant::now(), pin!(E::run(shelf, errands)));
    let outcomes = tokio::time::timeout(patience, &mut work).await.ok();
    let (late, took) = (outcomes.is_none(), began.elapsed());
    let mut outcomes = outcomes.unwrap_or_default().into_iter();
    for (count, reply) in replies {
        let _ = reply.send((outcomes.by_ref().take(count).collect(), took));
    }
    if late {
        work.await;
    }
}
