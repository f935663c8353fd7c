//! Giving an order, and waiting until every live node has answered it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::{Answer, Operator, Order, Result, messages};
use crate::clock;
use crate::link::Fault;
use crate::remote::OrderId;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// What the fleet said, by node id.
#[derive(Clone, Debug)]
pub struct Answers<T> {
    /// The nodes that answered.
    pub heard: BTreeMap<String, Answer<T>>,
    /// Live nodes that did not answer in time.
    pub silent: BTreeSet<String>,
}

impl<T> Answers<T> {
    /// How many nodes there are.
    pub fn live(&self) -> usize {
        self.heard.len() + self.silent.len()
    }

    /// Each answer.
    pub fn said(&self) -> impl Iterator<Item = &T> {
        self.heard.values().map(|answer| &answer.says)
    }

    /// Changes each answer.
    pub fn map<U>(self, change: impl Fn(T) -> U) -> Answers<U> {
        let change = |(id, Answer { node, says })| (id, Answer { node, says: change(says) });
        Answers { heard: self.heard.into_iter().map(change).collect(), silent: self.silent }
    }
}

impl From<Fault> for String {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unreachable => fault.to_string(),
            Fault::Refused(_) => format!("{fault}; try `seawall doctor`"),
        }
    }
}

impl Operator {
    pub(super) async fn roll_call<T: DeserializeOwned>(
        &self,
        order: &Order,
        patience: Duration,
    ) -> Result<Answers<T>> {
        self.see_through(order, None, patience, |_| false).await
    }

    /// Waits for as long as a live node `is_at_work`, and `patience` for those that say nothing.
    pub(super) async fn see_through<T: DeserializeOwned>(
        &self,
        order: &Order,
        attachment: Option<String>,
        patience: Duration,
        is_at_work: impl Fn(&T) -> bool,
    ) -> Result<Answers<T>> {
        let (remote, id) = (&self.remote, OrderId::new());
        // A node that joins after this may begin reading the log past the order.
        let mut expected: BTreeSet<_> = remote.live_nodes().await?.into_iter().collect();
        remote.give_order(id, &messages::write(order), attachment).await?;
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            clock::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            let is_late = began.elapsed() >= patience;
            if pause == LONGEST_PAUSE || is_late {
                let live: BTreeSet<_> = remote.live_nodes().await?.into_iter().collect();
                expected.retain(|node| live.contains(node));
            }
            if remote.count_answers(id).await? < expected.len() && !is_late {
                continue;
            }
            let read = |(node, text): (String, String)| Some((node, messages::read(&text)?));
            let heard: BTreeMap<String, Answer<T>> =
                remote.answers(id).await?.into_iter().filter_map(read).collect();
            let silent: BTreeSet<_> =
                expected.iter().filter(|node| !heard.contains_key(*node)).cloned().collect();
            let at_work: Vec<_> =
                heard.iter().filter(|it| is_at_work(&it.1.says)).map(|it| it.0).collect();
            if !at_work.is_empty() {
                let live = remote.live_nodes().await?;
                if at_work.iter().any(|node| live.contains(node)) {
                    continue;
                }
            }
            if silent.is_empty() || is_late {
                remote.close_order(id).await;
                return Ok(Answers { heard, silent });
            }
        }
    }
}
