//! The servers of a run, and what can be done to them.
//!
//! The helpers block the test's own thread. The callers run on another.

use std::time::Duration;

use fastrand::Rng;
use seawall_testkit::{Cluster, Mode, Proxy, Redis, Sentinel};
use tokio::time::sleep;

use super::ledger::Ledger;
use super::workload::{Fleet, MAX_LAG, NODES};
use crate::support::{keys, until_noticed};

const SHARDS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// One node's link, or with a command, only the connection that sends it.
    Link(Option<&'static str>, Mode),
    KillConnections,
    Freeze,
    Flush,
    FlushScripts,
    /// Redis has no memory left, under this policy.
    Full(&'static str),
    Evict,
    Garbage,
    RestartEmpty,
    /// A snapshot or a replica that missed the latest writes takes over.
    Failover,
    MoveSlots,
}

pub enum Servers {
    /// Each node has a link of its own.
    Single(Redis, [Proxy; NODES]),
    Sentinel(Sentinel),
    Cluster(Cluster),
}

/// About half are longer than `MAX_LAG`.
async fn pause(random: &mut Rng) {
    sleep(MAX_LAG.mul_f64(2.0 * random.f64())).await;
}

impl Servers {
    pub fn single() -> Self {
        let redis = Redis::start();
        let links = std::array::from_fn(|_| Proxy::to(redis.port()));
        Self::Single(redis, links)
    }

    pub fn sentinel() -> Self {
        Self::Sentinel(Sentinel::start())
    }

    pub fn cluster() -> Self {
        Self::Cluster(Cluster::start(SHARDS, 1))
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Single(..) => "one server",
            Self::Sentinel(_) => "Sentinel",
            Self::Cluster(_) => "Cluster",
        }
    }

    pub fn urls(&self) -> [String; NODES] {
        std::array::from_fn(|node| match self {
            Self::Single(_, links) => links[node].url(),
            Self::Sentinel(group) => group.url(),
            Self::Cluster(cluster) => cluster.url(),
        })
    }

    pub fn faults(&self) -> Vec<Fault> {
        use Fault::*;
        let mut faults = vec![KillConnections, Freeze, Flush, FlushScripts, Evict, Garbage];
        faults.extend([Full("noeviction"), Full("allkeys-lru"), Failover]);
        match self {
            Self::Single(..) => {
                let slow = |millis| Mode::Slow(Duration::from_millis(millis));
                let modes = [Mode::Cut, Mode::Silent, Mode::HoldReplies, slow(30), slow(200)];
                faults.extend(modes.map(|mode| Link(None, mode)));
                faults.extend([Link(Some("XREAD"), Mode::Silent), Link(Some("DEL"), Mode::Silent)]);
                faults.push(RestartEmpty);
            }
            Self::Sentinel(_) => {}
            Self::Cluster(_) => faults.push(MoveSlots),
        }
        faults
    }

    fn primary(&self, shard: usize) -> &Redis {
        match self {
            Self::Single(redis, _) => redis,
            Self::Sentinel(group) => group.primary(),
            Self::Cluster(cluster) => cluster.primary(shard),
        }
    }

    /// Causes the fault, lets it last, and ends it.
    pub async fn strike(&self, fault: Fault, fleet: &Fleet, ledger: &Ledger, random: &mut Rng) {
        let shard = random.usize(..SHARDS);
        let redis = self.primary(shard);
        match (fault, self) {
            (Fault::Link(command, mode), Self::Single(_, links)) => {
                // It lasts through the next fault of another kind, so that the two overlap.
                let link = &links[random.usize(..NODES)];
                link.heal();
                match command {
                    Some(command) => link.set_for(command, mode),
                    None => link.set(mode),
                }
                pause(random).await;
            }
            (Fault::KillConnections, _) => {
                redis.run(&["CLIENT", "KILL", "USER", "default"]);
            }
            (Fault::Freeze, _) => {
                redis.freeze();
                pause(random).await;
                redis.thaw();
            }
            (Fault::Flush, _) => redis.run(&["FLUSHALL"]),
            (Fault::FlushScripts, _) => redis.run(&["SCRIPT", "FLUSH"]),
            (Fault::Full(policy), _) => {
                redis.run(&["CONFIG", "SET", "maxmemory-policy", policy]);
                redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
                pause(random).await;
                redis.run(&["CONFIG", "SET", "maxmemory", "0"]);
            }
            (Fault::Evict, _) => {
                some_keys(redis, random).iter().for_each(|key| redis.run(&["DEL", key]))
            }
            (Fault::Garbage, _) => {
                some_keys(redis, random).iter().for_each(|key| spoil(redis, key, random))
            }
            (Fault::RestartEmpty, _) => {
                redis.kill();
                pause(random).await;
                redis.restart_empty();
            }
            (Fault::Failover, _) => self.fail_over(shard, fleet, ledger, random).await,
            (Fault::MoveSlots, Self::Cluster(cluster)) => {
                let mut keys = some_keys(redis, random);
                keys.truncate(3);
                keys.extend(
                    random.choice(["log", "all", "c:plain"]).map(|it| format!("seawall:{it}")),
                );
                for key in keys {
                    let (slot, to) = (cluster.slot_of(&key), (cluster.shard_of(&key) + 1) % SHARDS);
                    cluster.begin_move(slot, to);
                    sleep(Duration::from_millis(random.u64(..100))).await;
                    cluster.finish_move(slot, to);
                }
            }
            (Fault::Link(..) | Fault::MoveSlots, _) => unreachable!("{fault:?} on {}", self.name()),
        }
        if !matches!(fault, Fault::Link(..)) {
            pause(random).await;
            self.heal_links();
        }
    }

    fn heal_links(&self) {
        if let Self::Single(_, links) = self {
            links.iter().for_each(Proxy::heal);
        }
    }

    async fn fail_over(&self, shard: usize, fleet: &Fleet, ledger: &Ledger, random: &mut Rng) {
        let old = self.primary(shard);
        let replica = match self {
            Self::Single(..) => None,
            Self::Sentinel(group) => Some(group.replica()),
            Self::Cluster(cluster) => Some(cluster.replica(shard)),
        };
        match replica {
            None => old.run(&["SAVE"]),
            Some(replica) => {
                replica.catch_up_with(old);
                replica.miss_writes();
            }
        }
        pause(random).await;

        ledger.failover_begins();
        match self {
            Self::Single(..) => old.restart_from_snapshot(),
            Self::Sentinel(group) => {
                group.fail_over();
                group.settle();
            }
            Self::Cluster(cluster) => cluster.fail_over(shard),
        }
        self.heal_links();
        let holds = |key: &str| match self {
            Self::Cluster(cluster) => cluster.shard_of(key) == shard,
            _ => true,
        };
        for handle in fleet.handles() {
            until_noticed(handle, self.primary(shard), holds).await;
        }
        ledger.failover_noticed();
        if let Self::Sentinel(group) = self {
            // The sentinels would take ten seconds over it.
            old.follow(group.primary());
        }
        sleep(MAX_LAG).await;
    }
}

/// Entries, tags, generations, snapshots and the log are about equally likely to be among them.
fn some_keys(redis: &Redis, random: &mut Rng) -> Vec<String> {
    let patterns = [("e:*", 20), ("t:*", 5), ("c:*", 1), ("all", 1), ("log", 1), ("f:*", 2)];
    let mut chosen = Vec::new();
    for (pattern, count) in patterns {
        if random.bool() {
            let keys = keys(redis, &format!("seawall:{pattern}"));
            chosen.extend(random.fork().choose_multiple(keys, count));
        }
    }
    chosen
}

fn spoil(redis: &Redis, key: &str, random: &mut Rng) {
    let scripts = [
        "redis.call('SET', KEYS[1], 'garbage')",
        "redis.call('DEL', KEYS[1]) redis.call('RPUSH', KEYS[1], 'garbage')",
        "redis.pcall('SETRANGE', KEYS[1], ARGV[1], '?')",
        "redis.pcall('APPEND', KEYS[1], '?')",
        "redis.pcall('XADD', KEYS[1], '*', '1', 'garbage')",
        "redis.call('PERSIST', KEYS[1])",
    ];
    let (script, offset) = (random.choice(scripts).unwrap(), random.u32(..110).to_string());
    redis.run(&["EVAL", script, "1", key, &offset]);
}
