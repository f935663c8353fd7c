//! Plays one plan one way. Requests start on schedule, whether or not earlier ones have ended.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use seawall::Config;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::database::{Database, Source};
use super::figures::{Answer, Figures};
use super::redis::Redis;
use super::relay::Relay;
use super::scenario::{Plan, Step};
use super::way::{Node, Way};

/// What all runs share.
pub struct Stage<'a> {
    pub source: Arc<Source>,
    pub redis: Option<&'a Redis>,
    pub config: Config,
    pub nodes: u32,
    pub connections: u32,
    pub latency: Duration,
}

struct Fleet {
    nodes: Vec<Node>,
    database: Database,
}

impl Stage<'_> {
    pub async fn play(&self, plan: Plan, way: Way, progress: &ProgressBar) -> Result<Figures> {
        let mut place = self.redis.map(Redis::new_place);
        let mut relay = None;
        if let (Some(redis), Some(place)) = (self.redis, &mut place)
            && plan.steps.iter().any(|(_, step)| matches!(step, Step::CutRedis(_)))
        {
            place.url.clone_from(&relay.insert(Relay::start(redis).await?).url);
        }
        let database = Database::new(self.source.clone(), self.connections, self.latency);
        let mut nodes = Vec::new();
        for _ in 0..self.nodes {
            let node = Node::start(way, plan.ttl, &self.config, place.as_ref()).await?;
            if let (Way::SeawallWithFilter, Source::Sample(sample)) = (way, &*self.source) {
                node.add_filter(sample).await.context("cannot build the filter")?;
            }
            nodes.push(node);
        }
        let fleet = Arc::new(Fleet { nodes, database });
        if way != Way::NoCache {
            fleet.warm(&plan).await.context("cannot warm the cache")?;
        }

        let zero = Instant::now();
        let mut requests = JoinSet::new();
        for (number, (at, step)) in plan.steps.into_iter().enumerate() {
            let at = zero + Duration::from_millis(at);
            if at > Instant::now() {
                sleep_until(at).await;
            }
            match step {
                Step::CutRedis(is_cut) => relay.iter().for_each(|relay| relay.cut(is_cut)),
                Step::SlowDatabase(by) => fleet.database.slow_down(by),
                request => {
                    _ = requests.spawn(fleet.clone().answer(request, number, Instant::now()))
                }
            }
            progress.inc(1);
        }
        let answers = requests.join_all().await;
        Ok(Figures::new(way, zero, &answers, &fleet.database.take_meter()))
    }
}

impl Fleet {
    async fn warm(&self, plan: &Plan) -> sqlx::Result<()> {
        let ready = Instant::now() + plan.lead;
        for node in &self.nodes {
            node.read_many(plan.warm.clone(), &self.database).await?;
        }
        self.database.take_meter();
        sleep_until(ready).await;
        Ok(())
    }

    /// Nodes take turns, as behind a load balancer.
    fn node(&self, number: usize) -> &Node {
        &self.nodes[number % self.nodes.len()]
    }

    async fn answer(self: Arc<Self>, request: Step, number: usize, began: Instant) -> Answer {
        let (node, database) = (self.node(number), &self.database);
        let is_stale = match request {
            Step::Read(key) => node.read(&key, database.read(&key)).await.map(|_| false),
            Step::ReadMany(keys) => node.read_many(keys, database).await.map(|()| false),
            Step::Race(key) => self.race(&key, node, self.node(number + 1)).await,
            Step::CutRedis(_) | Step::SlowDatabase(_) => unreachable!("a fault is no request"),
        };
        Answer { began, took: began.elapsed(), is_stale }
    }

    /// Whether a read that begins after the race gets the value from before the write.
    async fn race(&self, key: &String, reader: &Node, writer: &Node) -> sqlx::Result<bool> {
        let (has_read, wait_for_read) = oneshot::channel();
        let (has_written, wait_for_write) = oneshot::channel();
        let held_load = async {
            let row = self.database.read(key).await;
            _ = has_read.send(());
            _ = wait_for_write.await;
            row
        };
        let write = async {
            _ = wait_for_read.await;
            let written = self.database.write(key).await;
            writer.invalidate(key).await;
            _ = has_written.send(());
            written
        };
        let (first, written) = tokio::join!(reader.read(key, held_load), write);
        first?;
        Ok(reader.read(key, self.database.read(key)).await? != Some(written?))
    }
}
