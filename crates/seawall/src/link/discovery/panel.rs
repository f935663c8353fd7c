//! The informants: one task for each server that is being asked about the primaries.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::{Heard, Reports, Survey};
use crate::link::address::Address;
use crate::link::reply::Cause;
use crate::link::router::Router;
use crate::link::url::Topology;
use crate::link::waiting::{Backoff, within};
use crate::runtime::Task;

/// However many redirections put the routes in doubt, a server is asked no more often than this.
const LEAST_INTERVAL: Duration = Duration::from_millis(50);
/// No caller waits for a report, so a distant sentinel need not meet `redis_timeout`.
const LEAST_LIMIT: Duration = Duration::from_secs(1);

type Message<S> = (Address, Heard<<S as Survey>::Report>);

pub(super) struct Panel<S: Survey> {
    router: Arc<Router>,
    informants: HashMap<Address, Task>,
    reports: Reports<S::Report>,
    sender: mpsc::Sender<Message<S>>,
    receiver: mpsc::Receiver<Message<S>>,
}

impl<S: Survey> Panel<S> {
    pub fn new(router: Arc<Router>) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        Self { router, informants: HashMap::new(), reports: HashMap::new(), sender, receiver }
    }

    pub fn reports(&self) -> &Reports<S::Report> {
        &self.reports
    }

    /// From now on, asks these servers and no others.
    pub fn seat(&mut self, servers: Vec<Address>) {
        self.informants.retain(|server, _| servers.contains(server));
        self.reports.retain(|server, _| servers.contains(server));
        for server in servers {
            if !self.informants.contains_key(&server) {
                let informant = Informant::<S> {
                    router: self.router.clone(),
                    server: server.clone(),
                    sender: self.sender.clone(),
                    backoff: Backoff::new(),
                    trouble: None,
                };
                self.reports.insert(server.clone(), Heard::NotYet);
                self.informants.insert(server, Task::spawn(informant.run()));
            }
        }
    }

    /// Takes in the next report.
    pub async fn hear(&mut self) {
        if let Some((server, heard)) = self.receiver.recv().await
            && let Some(latest) = self.reports.get_mut(&server)
        {
            *latest = heard;
        }
    }
}

struct Informant<S: Survey> {
    router: Arc<Router>,
    server: Address,
    sender: mpsc::Sender<Message<S>>,
    backoff: Backoff,
    /// Why the last attempt failed.
    trouble: Option<Cause>,
}

impl<S: Survey> Informant<S> {
    async fn run(mut self) {
        loop {
            let Err(cause) = self.keep_asking().await;
            let address = &self.server;
            self.router.context.note_trouble(address, &cause);
            // A primary's troubles are logged by its supervisor.
            let is_primary = self.router.any_shard(|shard| shard.address == *address);
            if !is_primary && self.trouble.as_ref() != Some(&cause) {
                tracing::warn!(%address, %cause, "cannot ask this Redis server for the primary");
            }
            self.trouble = Some(cause);
            self.tell(Heard::Failed).await;
            self.backoff.pause().await;
        }
    }

    async fn keep_asking(&mut self) -> Result<std::convert::Infallible, Cause> {
        let context = self.router.context.clone();
        let connection = match context.url.topology {
            Topology::Sentinel { .. } => context.connect_to_sentinel(&self.server).await?,
            Topology::Direct | Topology::Cluster => context.connect(&self.server).await?,
        };
        let limit = context.timeout.max(LEAST_LIMIT);
        loop {
            let doubted = context.doubted.listen();
            let asking = S::ask(&context, &self.server, &connection);
            let report = within(Instant::now() + limit, asking).await;
            let report = report.ok_or_else(|| format!("no answer within {limit:?}"))??;
            (self.trouble, self.backoff) = (None, Backoff::new());
            self.tell(Heard::Report(report)).await;
            sleep(LEAST_INTERVAL).await;
            _ = timeout(S::INTERVAL - LEAST_INTERVAL, doubted).await;
        }
    }

    async fn tell(&self, heard: Heard<S::Report>) {
        _ = self.sender.send((self.server.clone(), heard)).await;
    }
}
