//! Callers that keep reading from one node, and panic at a failed read or a wrong answer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use seawall_testkit::eventually;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::support::Node;

pub struct Traffic {
    counts: Arc<Counts>,
    callers: Vec<JoinHandle<()>>,
}

#[derive(Default)]
struct Counts {
    reads: AtomicUsize,
    loading: AtomicUsize,
    most_loading: AtomicUsize,
    is_over: AtomicBool,
}

impl Traffic {
    /// Reads ids below `ids`, whose rows nobody may write meanwhile.
    pub fn start(node: &Node, callers: usize, ids: u32) -> Self {
        let counts = Arc::<Counts>::default();
        let caller = |_| tokio::spawn(call(node.clone(), counts.clone(), ids));
        Self { callers: (0..callers).map(caller).collect(), counts }
    }

    pub async fn until_more_reads(&self, more: usize) {
        let goal = self.counts.reads.load(SeqCst) + more;
        eventually("reads go on", async || self.counts.reads.load(SeqCst) >= goal).await;
    }

    /// Returns the most loads that ran at once.
    pub async fn stop(self) -> usize {
        self.counts.is_over.store(true, SeqCst);
        for caller in self.callers {
            caller.await.unwrap();
        }
        self.counts.most_loading.load(SeqCst)
    }
}

async fn call(node: Node, counts: Arc<Counts>, ids: u32) {
    while !counts.is_over.load(SeqCst) {
        let id = fastrand::u32(..ids);
        let load = || async {
            counts.most_loading.fetch_max(counts.loading.fetch_add(1, SeqCst) + 1, SeqCst);
            sleep(Duration::from_millis(5)).await;
            counts.loading.fetch_sub(1, SeqCst);
            node.db.load_one(id)
        };
        assert_eq!(node.cache.get(&id, load).await.unwrap(), node.db.row(id));
        counts.reads.fetch_add(1, SeqCst);
        sleep(Duration::from_millis(1)).await;
    }
}
