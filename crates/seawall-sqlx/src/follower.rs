//! The task that keeps draining.
//!
//! It polls. A NOTIFY would be a little quicker on PostgreSQL, but notifying commits queue on one
//! lock and cannot be prepared, and LISTEN does not work behind a transaction pooler.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use seawall::__private::scoped_handle;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::drain::{Drain, Pass};
use crate::outbox::Outbox;
use crate::pool::Session;
use crate::status::Board;
use crate::{Error, Feed, Pool, Status, inspect};

const RETRY: Duration = Duration::from_millis(250);
/// The node that lost a race leaves the work to the winner for this long.
const STAND_BACK: Duration = Duration::from_millis(200);
/// A migration that rebuilds a table takes its triggers with it.
const INSPECT_EVERY: Duration = Duration::from_secs(10);
const PUBLISH_EVERY: Duration = Duration::from_millis(250);

const WITHOUT_REDIS: &str = "without Redis, a change reaches only the process that drains it: if there \
    are several, give each its own feed name";
const UNDELIVERED: &str = "Redis is not taking invalidations: changes wait in the outbox";

/// A running [`Feed`]. It goes on until it is [stopped](Self::stop) or its pool is closed, even if
/// this is dropped.
pub struct Follower {
    board: Arc<Board>,
    warnings: Vec<String>,
    task: JoinHandle<()>,
}

impl Follower {
    pub(crate) async fn start(feed: &Feed, pool: &impl Pool) -> Result<Self, Error> {
        let mut session = feed.session(pool).await?;
        let has_redis = check_reach(feed)?;
        inspect::require_installed(feed, &mut session).await?;
        let outbox = Outbox::new(feed.clone(), session.dialect);
        outbox.check_access(&mut session).await?;
        let mut warnings = inspect::warnings(feed, &mut session).await?;
        warnings.extend((!has_redis).then(|| WITHOUT_REDIS.to_owned()));
        drop(session);
        for warning in &warnings {
            tracing::warn!(feed = feed.name, "{warning}");
        }

        let board = Arc::new(Board::new(&feed.name));
        let mut drain =
            Drain { pool: pool.share(), outbox, board: board.clone(), warned: HashSet::new() };
        if is_cut_off(feed).await || drain.pass().await? == Pass::Undelivered {
            board.set_problem(Some(UNDELIVERED.into()));
        }
        board.publish();
        let (scope, following) = (scoped_handle(), follow(drain));
        let task = match scope {
            Some(handle) => tokio::spawn(handle.scope(following)),
            None => tokio::spawn(following),
        };
        Ok(Self { board, warnings, task })
    }

    /// The backlog, the lag and any problem.
    pub fn status(&self) -> Status {
        self.board.status()
    }

    /// What was found at the start, such as changes for which this database fires no trigger. Each
    /// was logged too.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Stops following, at once. What was not delivered stays in the outbox.
    pub async fn stop(self) {
        self.task.abort();
        let _ = self.task.await;
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").field("status", &self.status()).finish_non_exhaustive()
    }
}

/// Whether all views go through Redis.
fn check_reach(feed: &Feed) -> Result<bool, Error> {
    feed.watches.iter().try_fold(true, |all_have_redis, watch| {
        let reach = watch.view.target.reach()?;
        if reach.has_redis() && reach.is_local() {
            return Err(Error::Feed(format!(
                "{watch}: the cache is local, so other nodes would keep their copies. Give its \
                 entries a tag, and follow that"
            )));
        }
        Ok(all_have_redis && reach.has_redis())
    })
}

async fn is_cut_off(feed: &Feed) -> bool {
    for watch in &feed.watches {
        if let Ok(reach) = watch.view.target.reach()
            && reach.is_cut_off().await
        {
            return true;
        }
    }
    false
}

async fn follow(drain: Drain) {
    let board = drain.board.clone();
    // Apart from the passes, so that the lag also grows while one hangs.
    let publish = async {
        loop {
            sleep(PUBLISH_EVERY).await;
            board.publish();
        }
    };
    tokio::select! {
        () = keep_draining(drain) => board.set_problem(Some("the pool is closed".into())),
        () = publish => {}
    }
    board.publish();
}

async fn keep_draining(mut drain: Drain) {
    let poll_every = drain.outbox.feed.poll_every;
    let (mut pause, mut inspected, mut defect) = (poll_every, Instant::now(), None);
    while !drain.pool.has_closed() {
        sleep(pause).await;
        if inspected.elapsed() >= INSPECT_EVERY {
            defect = find_defect(&drain).await;
            inspected = Instant::now();
        }
        let pass = drain.pass().await;
        drain.board.set_problem(match &pass {
            Err(error) => Some(error.to_string()),
            Ok(Pass::Undelivered) => Some(UNDELIVERED.into()),
            Ok(_) => defect.clone(),
        });
        pause = match pass {
            Ok(Pass::MoreWaits) => Duration::ZERO,
            Ok(Pass::Done) => poll_every,
            Ok(Pass::Overtaken) => poll_every.max(STAND_BACK),
            Ok(Pass::Undelivered) => {
                wait_for_redis(&drain).await;
                RETRY
            }
            Err(_) => poll_every.max(RETRY),
        };
    }
}

async fn find_defect(drain: &Drain) -> Option<String> {
    let mut session = Session::open(&*drain.pool).await.ok()?;
    match inspect::require_installed(&drain.outbox.feed, &mut session).await {
        Err(Error::Schema(defect)) => Some(defect),
        _ => None,
    }
}

/// Sending the same rows again and again would only empty the local tier, when it matters most.
async fn wait_for_redis(drain: &Drain) {
    while is_cut_off(&drain.outbox.feed).await && !drain.pool.has_closed() {
        sleep(RETRY).await;
        // Only for the status: the next pass reports any error.
        let _ = drain.survey().await;
    }
}
