//! Cluster: a few nodes are asked for the slot map, and all of them while there is trouble.
//! A node that is cut off keeps its old map, so the map with the newest epochs wins.

use std::cmp::Reverse;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Heard, Reports, Survey, Verdict};
use crate::link::address::Address;
use crate::link::connection::Connection;
use crate::link::context::Context;
use crate::link::reply::{Cause, Value};
use crate::link::router::{Layout, SLOTS};

const CALM_INFORMANTS: usize = 3;

pub(super) struct Cluster {
    seeds: Vec<Address>,
    believed: Option<Report>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Report {
    ranges: Vec<(RangeInclusive<u16>, Address)>,
    /// Primaries and replicas.
    nodes: Vec<Address>,
    /// The sum over all slots of the owner's epoch. A slot only ever passes to a higher one.
    freshness: u128,
    /// Every slot has an owner, and the node suspects none of them.
    is_calm: bool,
}

impl Cluster {
    pub fn new(seeds: Vec<Address>) -> Self {
        let believed = None;
        Self { seeds, believed }
    }

    fn whom_to_ask(&self, reports: &Reports<Report>) -> Vec<Address> {
        let nodes = self.believed.iter().flat_map(|report| &report.nodes);
        let known: Vec<_> = self.seeds.iter().chain(nodes).collect();
        let mut calm: Vec<_> = reports
            .iter()
            .filter_map(|(server, heard)| Some((server, heard.report()?)))
            .filter(|(server, report)| report.is_calm && known.contains(server))
            .collect();
        if calm.len() < CALM_INFORMANTS {
            return known.into_iter().cloned().collect();
        }
        // Ties stay in the hash map's order, which spreads a fleet's questions over the nodes.
        calm.sort_by_key(|(_, report)| Reverse(report.freshness));
        let chosen = calm.into_iter().take(CALM_INFORMANTS);
        chosen.map(|(server, _)| server.clone()).collect()
    }
}

impl Survey for Cluster {
    type Report = Report;

    const INTERVAL: Duration = Duration::from_millis(500);

    async fn ask(_: &Context, server: &Address, connection: &Connection) -> Result<Report, Cause> {
        // Only SLOTS gives the endpoints meant for clients, and only NODES gives the epochs.
        let [nodes, slots] = connection.ask([&["CLUSTER", "NODES"], &["CLUSTER", "SLOTS"]]).await?;
        Report::read(server, nodes.text().unwrap_or_default(), &slots)
    }

    fn weigh(&mut self, reports: &Reports<Report>, _all_up: bool) -> Verdict {
        let believed = self.believed.as_ref();
        let heard = reports.values().filter_map(Heard::report);
        let best = heard.max_by_key(|report| {
            let is_believed = believed.is_some_and(|it| it.ranges == report.ranges);
            (report.freshness, is_believed)
        });
        // Older epochs from a calm node mean a Cluster that was set up anew.
        let is_credible = |best: &&Report| {
            best.is_calm || believed.is_none_or(|it| best.freshness >= it.freshness)
        };
        if let Some(best) = best.filter(is_credible) {
            self.believed = Some(best.clone());
        }
        let ranges = self.believed.as_ref().map(|report| report.ranges.clone());
        Verdict::Follow { layout: ranges.map(Layout::Slots), ask: self.whom_to_ask(reports) }
    }
}

impl Report {
    fn read(server: &Address, nodes_text: &str, slots: &Value) -> Result<Self, Cause> {
        let (mut ranges, mut nodes) = (Vec::new(), Vec::new());
        for range in slots.items() {
            let [first, last, members @ ..] = range.items() else {
                continue;
            };
            let primary = members.first().and_then(|node| endpoint(server, node));
            if let (Some(first), Some(last), Some(primary)) =
                (first.number(), last.number(), primary)
            {
                ranges.push((first..=last, primary));
            }
            nodes.extend(members.iter().filter_map(|node| endpoint(server, node)));
        }
        if ranges.is_empty() {
            return Err("the Cluster node knows of no slot with a reachable owner".into());
        }
        ranges.sort_by_key(|(slots, _)| *slots.start());
        nodes.sort();
        nodes.dedup();

        let (mut freshness, mut calm_slots) = (0, 0);
        for line in nodes_text.lines() {
            let fields: Vec<_> = line.split(' ').collect();
            if let [_id, _address, flags, _, _, _, epoch, _, slots @ ..] = fields.as_slice() {
                let owned: u128 = slots.iter().filter_map(|range| slot_count(range)).sum();
                freshness += owned * (u128::from(epoch.parse::<u64>().unwrap_or(0)) + 1);
                if !flags.split(',').any(|flag| matches!(flag, "fail" | "fail?")) {
                    calm_slots += owned;
                }
            }
        }
        Ok(Self { ranges, nodes, freshness, is_calm: calm_slots == SLOTS.into() })
    }
}

/// `None` for the bracketed entries, which mark a migration.
fn slot_count(range: &str) -> Option<u128> {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    let (first, last): (u16, u16) = (first.parse().ok()?, last.parse().ok()?);
    Some(u128::from(last.checked_sub(first)?) + 1)
}

/// Reads `[host, port, id, other names]`. A node with no host name to announce still has its IP.
fn endpoint(server: &Address, node: &Value) -> Option<Address> {
    let [host, port, rest @ ..] = node.items() else {
        return None;
    };
    let port = port.number().filter(|port| *port != 0)?;
    let by_ip = || server.announced(rest.get(1)?.entry("ip")?.text()?, port);
    let host = host.text().unwrap_or_default();
    server.announced(host, port).or_else(by_ip)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(port: u16) -> Address {
        Address::new("127.0.0.1", port)
    }

    fn text(text: &str) -> Value {
        Value::Bytes(text.into())
    }

    fn owned_by(port: u16, flags: &str, epoch: u64) -> Heard<Report> {
        let node = Value::List(vec![text("127.0.0.1"), Value::Int(port.into())]);
        let range = Value::List(vec![Value::Int(0), Value::Int(16383), node]);
        let nodes = format!("a :0@0 {flags} - 0 0 {epoch} connected 0-16382 16383 [7->-b]\n");
        Heard::Report(Report::read(&at(1), &nodes, &Value::List(vec![range])).unwrap())
    }

    fn owner_after<const N: usize>(cluster: &mut Cluster, heard: [Heard<Report>; N]) -> u16 {
        cluster.weigh(&(1..=9).map(at).zip(heard).collect(), true);
        cluster.believed.as_ref().unwrap().ranges[0].1.port
    }

    #[test]
    fn the_newest_map_wins_and_a_troubled_node_cannot_undo_it() {
        let it = &mut Cluster::new(vec![at(1)]);
        let old = || owned_by(10, "master", 1);
        assert_eq!(owner_after(it, [old(), old(), owned_by(20, "master", 2)]), 20);
        assert_eq!(owner_after(it, [owned_by(10, "master,fail?", 1)]), 20);
        assert_eq!(owner_after(it, [owned_by(30, "master", 0)]), 30);
    }

    #[test]
    fn few_nodes_are_asked_until_there_is_trouble() {
        let cluster = Cluster::new((1..=9).map(at).collect());
        let asked = |flags| {
            let reports = (1..=9).map(|port| (at(port), owned_by(1, flags, 1)));
            cluster.whom_to_ask(&reports.collect()).len()
        };
        assert_eq!(asked("myself,master,nofailover"), CALM_INFORMANTS);
        assert_eq!(asked("master,fail"), 9);
    }

    #[test]
    fn endpoints_may_be_names_empty_or_unknown() {
        let host_of = |host: Value, names: Vec<Value>| {
            let node = Value::List(vec![host, Value::Int(7), text("id"), Value::List(names)]);
            endpoint(&Address::new("asked", 1), &node).map(|address| address.to_string())
        };
        assert_eq!(host_of(text("Node.Test"), vec![]).unwrap(), "node.test:7");
        assert_eq!(host_of(text("::1"), vec![]).unwrap(), "[::1]:7");
        assert_eq!(host_of(text(""), vec![]).unwrap(), "asked:7");
        assert_eq!(host_of(Value::Nil, vec![]).unwrap(), "asked:7");
        assert_eq!(host_of(text("?"), vec![text("ip"), text("::1")]).unwrap(), "[::1]:7");
        assert_eq!(host_of(text("?"), vec![]), None);
    }
}
