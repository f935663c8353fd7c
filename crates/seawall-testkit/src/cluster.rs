//! A Redis Cluster.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::{Redis, RedisBuilder, eventually_blocking};

const SLOTS: usize = 16384;

/// Fails over only when told to, so that an overloaded machine cannot set it off.
///
/// Shards are numbered from 0. Their roles and slots are as these helpers left them.
pub struct Cluster {
    nodes: Vec<Redis>,
    ids: Vec<String>,
    /// For each shard, indexes into `nodes`: the primary first.
    shards: Mutex<Vec<Vec<usize>>>,
    /// For each slot, its shard.
    owners: Mutex<Vec<usize>>,
}

impl Cluster {
    /// `shards` primaries, each with `replicas` replicas. See [`Redis::builder`] for options.
    pub fn start(shards: usize, replicas: usize) -> Self {
        Redis::builder().start_cluster(shards, replicas)
    }

    pub(crate) fn with(options: &RedisBuilder, shards: usize, replicas: usize) -> Self {
        // A short timeout makes gossip quick while the Cluster forms.
        let options = options.clone().config(
            "cluster-enabled yes\ncluster-node-timeout 1000\ncluster-replica-no-failover yes\n\
            cluster-replica-validity-factor 0\ncluster-require-full-coverage no\n\
            cluster-allow-replica-migration no",
        );
        let count = shards * (1 + replicas);
        let nodes: Vec<_> = (0..count).map(|_| options.start()).collect();
        let members = |shard| (shard..count).step_by(shards).collect();
        let cluster = Self {
            ids: nodes.iter().map(|it| it.query(&["CLUSTER", "MYID"])).collect(),
            nodes,
            shards: Mutex::new((0..shards).map(members).collect()),
            owners: Mutex::new((0..SLOTS).map(|slot| slot * shards / SLOTS).collect()),
        };
        cluster.form(shards);
        cluster
    }

    fn form(&self, shards: usize) {
        for (index, node) in self.nodes.iter().enumerate() {
            node.run(&["CLUSTER", "SET-CONFIG-EPOCH", &(index + 1).to_string()]);
            if index < shards {
                let mut add = vec!["CLUSTER".to_owned(), "ADDSLOTS".to_owned()];
                add.extend(self.slots_of(index).iter().map(u16::to_string));
                node.run(&add);
            }
        }
        for (index, node) in self.nodes.iter().enumerate() {
            for (other, id) in self.nodes.iter().zip(&self.ids).take(index) {
                eventually_blocking("two nodes have met", || {
                    let has_met = view(node).contains(id) && view(other).contains(&self.ids[index]);
                    if !has_met {
                        node.run(&["CLUSTER", "MEET", "127.0.0.1", &other.port().to_string()]);
                    }
                    has_met
                });
            }
        }
        for (index, replica) in self.nodes.iter().enumerate().skip(shards) {
            let replicate = ["CLUSTER", "REPLICATE", &self.ids[index % shards]];
            eventually_blocking("a node is a replica", || {
                replica.try_query::<()>(&replicate).is_ok()
            });
        }
        for (index, replica) in self.nodes.iter().enumerate().skip(shards) {
            replica.catch_up_with(&self.nodes[index % shards]);
        }
        let is_formed = |node: &Redis| {
            let (info, view) = (node.query::<String>(&["CLUSTER", "INFO"]), view(node));
            info.contains("cluster_state:ok")
                && info.contains("cluster_slots_ok:16384")
                && view.matches("slave").count() == self.nodes.len() - shards
        };
        eventually_blocking("the nodes agree", || self.nodes.iter().all(is_formed));
        self.configure("cluster-node-timeout", "120000");
        eventually_blocking("the nodes still agree", || self.nodes.iter().all(is_formed));
    }

    /// `CONFIG SET` on every node.
    pub fn configure(&self, name: &str, value: &str) {
        for node in &self.nodes {
            node.run(&["CONFIG", "SET", name, value]);
        }
    }

    /// A `redis+cluster` URL that names every node.
    pub fn url(&self) -> String {
        self.nodes[0].url_of("+cluster", self.nodes.iter().map(Redis::port), "")
    }

    /// Primaries and replicas.
    pub fn nodes(&self) -> &[Redis] {
        &self.nodes
    }

    /// The shard's primary.
    pub fn primary(&self, shard: usize) -> &Redis {
        &self.nodes[self.shards.lock()[shard][0]]
    }

    /// The shard's first replica.
    pub fn replica(&self, shard: usize) -> &Redis {
        &self.nodes[self.shards.lock()[shard][1]]
    }

    /// The key's slot, as shard 0's primary computes it.
    pub fn slot_of(&self, key: &str) -> u16 {
        self.primary(0).query(&["CLUSTER", "KEYSLOT", key])
    }

    /// The shard that owns the key's slot.
    pub fn shard_of(&self, key: &str) -> usize {
        self.owner(self.slot_of(key))
    }

    fn owner(&self, slot: u16) -> usize {
        self.owners.lock()[usize::from(slot)]
    }

    /// The slots that the shard owns.
    pub fn slots_of(&self, shard: usize) -> Vec<u16> {
        let slots = 0..SLOTS as u16;
        slots.filter(|slot| self.owner(*slot) == shard).collect()
    }

    /// Promotes the shard's first replica at once, whatever state its primary is in.
    pub fn fail_over(&self, shard: usize) {
        let replica = self.replica(shard);
        replica.run(&["CLUSTER", "FAILOVER", "TAKEOVER"]);
        eventually_blocking("the replica is promoted", || replica.is_primary());
        replica.resume_replication();
        self.shards.lock()[shard].swap(0, 1);
    }

    /// From now on the Cluster replaces a primary that is silent for a second.
    pub fn allow_automatic_failover(&self) {
        self.configure("cluster-replica-no-failover", "no");
        self.configure("cluster-node-timeout", "1000");
    }

    /// Moves a slot and its keys to shard `to`.
    pub fn move_slot(&self, slot: u16, to: usize) {
        if self.owner(slot) != to {
            self.begin_move(slot, to);
            self.finish_move(slot, to);
        }
    }

    /// Moves a slot's keys but not its ownership, so that their old node answers ASK.
    pub fn begin_move(&self, slot: u16, to: usize) {
        self.wait_for_epochs();
        let from = self.owner(slot);
        self.set_slot(to, slot, "IMPORTING", from);
        self.set_slot(from, slot, "MIGRATING", to);
        let (source, port) = (self.primary(from), self.primary(to).port().to_string());
        let list = ["CLUSTER", "GETKEYSINSLOT", &slot.to_string(), "100"];
        let admin = crate::redis::ADMIN;
        let migrate =
            ["MIGRATE", "127.0.0.1", &port, "", "0", "60000", "AUTH2", admin, admin, "KEYS"];
        loop {
            let keys: Vec<Vec<u8>> = source.query(&list);
            if keys.is_empty() {
                return;
            }
            source.run(&[migrate.map(Vec::from).to_vec(), keys].concat());
        }
    }

    /// Ends what [`begin_move`](Self::begin_move) began.
    pub fn finish_move(&self, slot: u16, to: usize) {
        self.set_slot(to, slot, "NODE", to);
        self.set_slot(self.owner(slot), slot, "NODE", to);
        self.owners.lock()[usize::from(slot)] = to;
    }

    /// A slot's new owner outbids the highest epoch that it has heard of. If that is not the highest,
    /// the old owner's gossip can take the slot back, and the two then redirect to each other.
    fn wait_for_epochs(&self) {
        eventually_blocking("the primaries agree on their epochs", || {
            let shards = 0..self.shards.lock().len();
            let views: Vec<_> = shards.map(|shard| epochs(self.primary(shard))).collect();
            views.iter().all(|view| *view == views[0])
        });
    }

    fn set_slot(&self, on: usize, slot: u16, state: &str, shard: usize) {
        let id = &self.ids[self.shards.lock()[shard][0]];
        let command = ["CLUSTER", "SETSLOT", &slot.to_string(), state, id];
        // Refused until gossip has told this node who owns the slot and who is a primary.
        eventually_blocking(&command.join(" "), || {
            self.primary(on).try_query::<()>(&command).is_ok()
        });
    }
}

fn view(node: &Redis) -> String {
    node.query(&["CLUSTER", "NODES"])
}

/// Each primary's id and epoch, as `node` knows them.
fn epochs(node: &Redis) -> BTreeSet<String> {
    let id_and_epoch = |line: &str| line.split(' ').step_by(6).take(2).collect();
    view(node).lines().filter(|line| line.contains("master")).map(id_and_epoch).collect()
}
