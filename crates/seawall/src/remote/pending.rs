//! The invalidations that this node still owes Redis. Bookkeeping only: `outbox` does the I/O.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::Target;

const MOST_NAMES: usize = 100_000;
const MOST_BYTES: usize = 32 << 20;
const NAMES_A_ROUND: usize = 1_000;
const BYTES_A_ROUND: usize = 128 << 10;

/// What an invalidation takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Steps {
    pub delete: bool,
    pub announce: bool,
    /// It stands in for others, so this node has not applied it yet.
    pub apply_here: bool,
}

/// Requests are numbered in the order they come.
pub(super) type Serial = u64;

#[derive(Default)]
pub(super) struct Pending {
    items: HashMap<Arc<str>, Item>,
    bytes: usize,
    /// Each item is in one of these two, or in the round under way.
    ready: VecDeque<Arc<str>>,
    stuck: Vec<Arc<str>>,
    serial: Serial,
    overflowed_at: Serial,
}

struct Item {
    steps: Steps,
    asked: Serial,
    delivered: Serial,
    stuck: bool,
}

pub(super) struct Sending {
    pub name: Arc<str>,
    pub steps: Steps,
    asked: Serial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Delivered,
    OnItsWay,
    Stuck,
}

impl Pending {
    pub(super) fn len(&self) -> usize {
        self.items.len()
    }

    pub(super) fn serial(&self) -> Serial {
        self.serial
    }

    pub(super) fn add(&mut self, name: Arc<str>, steps: Steps) -> Serial {
        self.serial += 1;
        self.insert(name, steps, self.serial - 1);
        if self.items.len() > MOST_NAMES || self.bytes > MOST_BYTES {
            self.overflow();
        }
        self.serial
    }

    fn insert(&mut self, name: Arc<str>, steps: Steps, delivered: Serial) {
        let item = self.items.entry(name).or_insert_with_key(|name| {
            self.bytes += name.len();
            self.ready.push_back(name.clone());
            Item { steps, asked: 0, delivered, stuck: false }
        });
        item.asked = self.serial;
        item.delivered = item.delivered.min(delivered);
        item.steps.delete |= steps.delete;
        item.steps.announce |= steps.announce;
        item.steps.apply_here |= steps.apply_here;
    }

    fn overflow(&mut self) {
        tracing::warn!(
            "too many invalidations are waiting for Redis: their caches will be cleared instead"
        );
        let items = std::mem::take(&mut self.items);
        *self = Self { serial: self.serial, overflowed_at: self.serial, ..Self::default() };
        for target in items.keys().filter_map(|name| Target::parse(name)) {
            let wider = if self.items.len() < NAMES_A_ROUND {
                target.widened()
            } else {
                Target::Everything
            };
            self.insert(
                wider.to_string().into(),
                Steps { delete: true, announce: true, apply_here: true },
                0,
            );
        }
    }

    /// Of the requests for `name` up to `serial`.
    pub(super) fn status(&self, name: &str, serial: Serial) -> Status {
        match self.items.get(name) {
            Some(item) if item.delivered < serial && item.stuck => Status::Stuck,
            Some(item) if item.delivered < serial => Status::OnItsWay,
            _ => Status::Delivered,
        }
    }

    pub(super) fn has_delivered_up_to(&self, serial: Serial) -> bool {
        self.items.values().all(|item| item.delivered >= serial)
    }

    /// Whether the request was replaced by a wider one, which `status` does not follow.
    pub(super) fn was_widened(&self, serial: Serial) -> bool {
        serial <= self.overflowed_at
    }

    pub(super) fn has_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    pub(super) fn retry(&mut self, can_reach: impl Fn(&str) -> bool) {
        self.ready.extend(self.stuck.extract_if(.., |name| can_reach(name)));
    }

    pub(super) fn next_round(&mut self) -> Vec<Sending> {
        let (mut round, mut bytes) = (Vec::new(), 0);
        while round.len() < NAMES_A_ROUND
            && bytes < BYTES_A_ROUND
            && let Some(name) = self.ready.pop_front()
        {
            if let Some(item) = self.items.get(&name) {
                bytes += name.len();
                round.push(Sending { name, steps: item.steps, asked: item.asked });
            }
        }
        round
    }

    pub(super) fn record(&mut self, sent: Sending, delivered: bool) {
        // An overflow since the round began has queued the item anew.
        let Some(item) = self
            .items
            .get_mut(&sent.name)
            .filter(|_| sent.asked > self.overflowed_at || sent.steps.apply_here)
        else {
            return;
        };
        item.stuck = !delivered;
        if !delivered {
            self.stuck.push(sent.name);
        } else if item.asked > sent.asked {
            item.delivered = sent.asked;
            self.ready.push_back(sent.name);
        } else {
            self.bytes -= sent.name.len();
            self.items.remove(&sent.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOTH: Steps = Steps { delete: true, announce: true, apply_here: false };

    #[test]
    fn a_request_made_during_a_round_is_sent_again() {
        let mut pending = Pending::default();
        let first = pending.add("e:a=1".into(), BOTH);
        let round = pending.next_round();
        let second = pending.add("e:a=1".into(), BOTH);
        round.into_iter().for_each(|sent| pending.record(sent, true));
        assert_eq!(
            [first, second].map(|serial| pending.status("e:a=1", serial)),
            [Status::Delivered, Status::OnItsWay]
        );

        pending.next_round().into_iter().for_each(|sent| pending.record(sent, false));
        assert_eq!(pending.status("e:a=1", second), Status::Stuck);
        pending.retry(|_| true);
        pending.next_round().into_iter().for_each(|sent| pending.record(sent, true));
        assert_eq!((pending.len(), pending.bytes), (0, 0));
    }

    #[test]
    fn an_overflow_becomes_a_clear_of_the_caches_concerned() {
        let mut pending = Pending::default();
        let first = pending.add("e:b=0".into(), BOTH);
        let round = pending.next_round();
        (0..MOST_NAMES).for_each(|key| _ = pending.add(format!("e:a={key}").into(), BOTH));
        round.into_iter().for_each(|sent| pending.record(sent, false));
        assert!(pending.was_widened(first));

        let mut round = pending.next_round();
        round.sort_by_key(|sent| sent.name.clone());
        assert_eq!(round.iter().map(|sent| &*sent.name).collect::<Vec<_>>(), ["c:a", "c:b"]);
        round.into_iter().for_each(|sent| pending.record(sent, true));
        assert_eq!(pending.len(), 0);
    }
}
