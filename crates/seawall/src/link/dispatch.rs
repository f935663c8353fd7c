//! Sends commands to their shards and follows redirections. Each shard's commands go their own
//! way, retries included, so a slow shard holds up no other.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use tokio::time::{Instant, sleep_until};

use super::command::Command;
use super::pipeline::{Attempt, Few, pipeline};
use super::reply::{Fault, Remedy, Reply};
use super::router::Router;
use super::shard::Shard;
use super::waiting::{capped, within};

/// A MOVED, an ASK and a NOSCRIPT can follow each other. More means that the nodes disagree.
const PROMPT_ROUNDS: u32 = 3;
const MAX_ROUNDS: u32 = 40;
/// Added to the pause with each further round.
const PAUSE_STEP: Duration = Duration::from_millis(2);

struct Errand<'a> {
    attempt: Attempt<'a>,
    /// Stays `Unreachable` unless an answer comes.
    outcome: &'a mut Result<Reply, Fault>,
    /// Overrides the routes, after a redirection.
    target: Option<Arc<Shard>>,
}

impl Errand<'_> {
    fn by_the_routes(mut self) -> Self {
        (self.target, self.attempt.asking) = (None, false);
        self
    }
}

#[derive(Clone, Copy)]
struct Round<'a> {
    router: &'a Router,
    deadline: Instant,
    number: u32,
    /// The wait is long enough for silence to be the shard's fault.
    spans_timeout: bool,
}

pub(super) async fn send(
    router: &Router,
    commands: &[Command],
    budget: Duration,
) -> Vec<Result<Reply, Fault>> {
    let mut outcomes = vec![Err(Fault::Unreachable); commands.len()];
    let errands = commands.iter().zip(&mut outcomes);
    let errands = errands.map(|(command, outcome)| Errand {
        attempt: Attempt::first(command),
        outcome,
        target: None,
    });
    let round = Round {
        router,
        deadline: Instant::now() + capped(budget),
        number: 0,
        spans_timeout: budget >= router.context.timeout,
    };
    round.dispatch(errands.collect()).await;
    outcomes
}

impl<'a> Round<'a> {
    async fn dispatch(self, errands: Few<Errand<'a>>) {
        let routes = Arc::clone(&self.router.routes());
        let mut groups = smallvec::SmallVec::<[(Arc<Shard>, Few<Errand>); 1]>::new();
        for errand in errands {
            let target = errand.target.as_ref();
            let Some(shard) = target.or_else(|| routes.owner(errand.attempt.command.key())) else {
                continue;
            };
            match groups.iter_mut().find(|(it, _)| Arc::ptr_eq(it, shard)) {
                Some((_, group)) => group.push(errand),
                None => groups.push((shard.clone(), Few::from_iter([errand]))),
            }
        }
        let deliver = |(shard, group)| self.deliver(shard, group, !routes.is_cluster);
        if groups.len() == 1 {
            let only = groups.remove(0);
            deliver(only).await;
        } else {
            join_all(groups.into_iter().map(deliver)).await;
        }
    }

    async fn deliver(self, shard: Arc<Shard>, errands: Few<Errand<'a>>, merge_gets: bool) {
        let context = &self.router.context;
        if self.number > 0 {
            // A redirection may name a node that we are only now connecting to.
            within(self.deadline, self.router.until(|| shard.was_tried())).await;
        }
        let Some((connection, term)) = shard.session() else {
            return;
        };
        let attempts: Few<_> = errands.iter().map(|errand| errand.attempt).collect();
        let pulse = connection.pulse();
        let answers =
            match within(self.deadline, pipeline(&connection, &attempts, merge_gets)).await {
                Some(Ok(answers)) => answers,
                Some(Err(_)) if shard.is_retired() => {
                    let errands = errands.into_iter().map(Errand::by_the_routes);
                    return self.retry(errands.collect()).await;
                }
                Some(Err(cause)) => return connection.close(cause),
                None if self.spans_timeout && connection.pulse() == pulse => {
                    return connection.close(context.too_slow());
                }
                None => return,
            };

        let mut retries = Vec::new();
        for (mut errand, answer) in errands.into_iter().zip(answers) {
            let error = match answer {
                Ok(value) => {
                    *errand.outcome = Ok(Reply { value, term });
                    continue;
                }
                Err(error) => error,
            };
            match Remedy::of(&error) {
                Remedy::Redirect { host, port, asking } => {
                    if !asking {
                        context.doubt_routes();
                    }
                    let address = shard.address.announced(host, port);
                    errand.target = address.and_then(|address| self.router.visit(&address));
                    errand.attempt.asking = asking && errand.target.is_some();
                    retries.push(errand);
                }
                Remedy::TryAgain => retries.push(errand.by_the_routes()),
                Remedy::SendSource => {
                    errand.attempt.with_source = true;
                    retries.push(errand);
                }
                Remedy::Leave => connection.close(format!("the server answered {error}")),
                Remedy::Wait => context.doubt_routes(),
                Remedy::Report => *errand.outcome = Err(Fault::Refused(error)),
            }
        }
        if !retries.is_empty() {
            self.retry(retries).await;
        }
    }

    /// Boxed, as it recurses.
    fn retry(mut self, errands: Vec<Errand<'a>>) -> BoxFuture<'a, ()> {
        self.number += 1;
        self.spans_timeout = false;
        Box::pin(async move {
            let pause = PAUSE_STEP * self.number.saturating_sub(PROMPT_ROUNDS);
            let resume = Instant::now() + pause;
            if self.number > MAX_ROUNDS || resume >= self.deadline {
                return;
            }
            if !pause.is_zero() {
                sleep_until(resume).await;
            }
            self.dispatch(errands.into()).await;
        })
    }
}
