//! A plain URL: its host is the primary, or a replica that leads to it.

use std::time::Duration;

use super::{Heard, Reports, Survey, Verdict};
use crate::link::address::Address;
use crate::link::connection::Connection;
use crate::link::context::Context;
use crate::link::heartbeat::{HEARTBEAT, Role};
use crate::link::reply::Cause;
use crate::link::router::Layout;

/// Replicas may have replicas. In the middle of a swap, two are each other's.
const LONGEST_CHAIN: usize = 8;

pub(super) struct Direct {
    configured: Address,
    primary: Option<Address>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Report {
    Role(Role),
    ClusterNode,
}

impl Direct {
    pub fn new(configured: &Address) -> Self {
        Self { configured: configured.clone(), primary: None }
    }
}

impl Survey for Direct {
    type Report = Report;

    const INTERVAL: Duration = HEARTBEAT;

    async fn ask(_: &Context, _: &Address, connection: &Connection) -> Result<Report, Cause> {
        let [replication, cluster] =
            connection.ask([&["INFO", "replication"], &["INFO", "cluster"]]).await?;
        match cluster.info("cluster_enabled") {
            Some("1") => Ok(Report::ClusterNode),
            _ => Role::of(&replication).map(Report::Role),
        }
    }

    fn weigh(&mut self, reports: &Reports<Report>, all_up: bool) -> Verdict {
        let mut ask = vec![self.configured.clone()];
        let mut server = &self.configured;
        // With the configured replica gone, its last primary is the only lead.
        if reports.get(server) == Some(&Heard::Failed) {
            server = self.primary.as_ref().unwrap_or(server);
        }
        for _ in 0..LONGEST_CHAIN {
            ask.push(server.clone());
            match reports.get(server).and_then(Heard::report) {
                Some(Report::ClusterNode) => return Verdict::IsCluster,
                Some(Report::Role(Role::ReplicaOf(primary))) => server = primary,
                Some(Report::Role(Role::Primary(_))) => {
                    self.primary = Some(server.clone());
                    break;
                }
                None => break,
            }
        }
        // The usual case needs no second connection: the supervisor's heartbeat checks the role.
        let has_answered = reports.values().all(|heard| heard.report().is_some());
        if all_up && has_answered && self.primary.as_ref() == Some(&self.configured) {
            ask.clear();
        }
        let layout = self.primary.clone().map(Layout::Single);
        Verdict::Follow { layout, ask }
    }
}
