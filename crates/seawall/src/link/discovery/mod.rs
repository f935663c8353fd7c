//! Finds the primaries and follows them. Informants each poll one server, on their own so that a
//! frozen one delays nothing. A topology weighs their latest reports and says whom to ask next.

mod cluster;
mod direct;
mod panel;
mod sentinel;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use panel::Panel;
use tokio::sync::SetOnce;

use super::address::Address;
use super::connection::Connection;
use super::context::Context;
use super::reply::Cause;
use super::router::{Layout, Router};
use super::shard::Shard;
use super::url::Topology;

/// The latest word from each server that is being asked.
type Reports<R> = HashMap<Address, Heard<R>>;

#[derive(Clone, Debug, PartialEq)]
enum Heard<R> {
    NotYet,
    Failed,
    Report(R),
}

impl<R> Heard<R> {
    fn report(&self) -> Option<&R> {
        match self {
            Self::Report(report) => Some(report),
            Self::NotYet | Self::Failed => None,
        }
    }
}

/// One topology's way to find its primaries.
trait Survey: Send + 'static {
    type Report: Clone + PartialEq + Send + Sync + 'static;

    /// How often each informant asks, unless the routes are in doubt.
    const INTERVAL: Duration;

    fn ask(
        context: &Context,
        server: &Address,
        connection: &Connection,
    ) -> impl Future<Output = Result<Self::Report, Cause>> + Send;

    /// `all_up` is about the present layout.
    fn weigh(&mut self, reports: &Reports<Self::Report>, all_up: bool) -> Verdict;
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Follow {
        layout: Option<Layout>,
        ask: Vec<Address>,
    },
    /// The host of a plain URL is a Cluster node.
    IsCluster,
}

/// Owns the routes: when its task is aborted, every shard goes with it.
struct Discovery {
    router: Arc<Router>,
    started: Arc<SetOnce<()>>,
}

impl Drop for Discovery {
    fn drop(&mut self) {
        self.router.retire_all();
    }
}

pub(super) async fn run(router: Arc<Router>, started: Arc<SetOnce<()>>) {
    let discovery = Discovery { router, started };
    let url = &discovery.router.context.url;
    let hosts = url.hosts.clone();
    match url.topology {
        Topology::Sentinel { .. } => {
            return discovery.follow(sentinel::Sentinels::new(hosts)).await;
        }
        Topology::Direct => discovery.follow(direct::Direct::new(&hosts[0])).await,
        Topology::Cluster => {}
    }
    discovery.follow(cluster::Cluster::new(hosts)).await;
}

impl Discovery {
    /// Returns only if the servers turn out to be a Cluster.
    async fn follow<S: Survey>(&self, mut survey: S) {
        let router = &self.router;
        let mut panel = Panel::<S>::new(router.clone());
        let mut installed = None;
        loop {
            let changed = router.context.changed.listen();
            let all_up = router.routes().all(Shard::is_up);
            let Verdict::Follow { layout, ask } = survey.weigh(panel.reports(), all_up) else {
                return;
            };
            if let Some(layout) = layout.filter(|layout| installed.as_ref() != Some(layout)) {
                router.install(&layout);
                installed = Some(layout);
            }
            router.see_off_guests();
            panel.seat(ask);

            let has_started = match installed {
                Some(_) => router.routes().all(Shard::was_tried),
                None => !panel.reports().values().any(|it| *it == Heard::NotYet),
            };
            if has_started {
                _ = self.started.set(());
            }
            or(changed, panel.hear()).await;
        }
    }
}
