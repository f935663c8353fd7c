//! Runs the chosen scenarios, each way in turn.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use seawall::Config;

use super::Args;
use super::database::{PATIENCE, Source};
use super::keys::Keys;
use super::own::Own;
use super::redis::Redis;
use super::report;
use super::sample::Sample;
use super::scenario::{Choice, Scenario};
use super::stage::Stage;
use super::summary::{Comparison, Summary};
use super::way::Way;
use crate::exit::Verdict;
use crate::output::{self, Output, count};

pub async fn run(
    args: &Args,
    config: Config,
    redis: Option<&Redis>,
    output: Output,
) -> Result<Verdict> {
    let mut summary = Summary::default();
    let scenarios = choose(args, redis, &mut summary.skipped)?;
    let is_own = args.database.is_some();
    let rate = args.rate.unwrap_or(match redis {
        _ if is_own => 200,
        // The nodes share one process, which must not become the bottleneck.
        Some(_) => 1_000,
        None => 2_000,
    }) as usize;
    let connections = args.connections.unwrap_or(if is_own { 10 } else { 100 });
    let (source, keys, latency) = match (&args.database, &args.query, args.keys.clone()) {
        (Some(url), Some(query), Some(path)) => {
            let keys = tokio::task::spawn_blocking(move || Keys::read(&path)).await??;
            (
                Source::Own(Own::open(url, query, &keys, connections, rate).await?),
                keys,
                Duration::ZERO,
            )
        }
        _ => {
            let sample = Sample::create().await.context("cannot create the built-in database")?;
            (Source::Sample(sample), Keys::numbered(), args.latency)
        }
    };
    // Opened first, so that a bad path costs no wait, and emptied last, when there is a report.
    let report_file = args.report.as_ref().map(|path| {
        let file = File::options().create(true).write(true).truncate(false).open(path);
        file.with_context(|| format!("cannot write {}", path.display()))
    });
    let report_file = report_file.transpose()?;
    let nodes = if redis.is_some() { args.nodes } else { 1 };
    let stage = Stage { source: Arc::new(source), redis, config, nodes, connections, latency };
    let ways: &[_] = match is_own && !args.unprotected {
        true => &[Way::Seawall],
        false => &[Way::NoCache, Way::CacheAside, Way::Seawall],
    };
    summary.setup = setup(args, &stage, rate, ways);
    output.text(summary.opening())?;

    for scenario in scenarios {
        let story = scenario.plan(&keys, rate).story;
        let mut comparison = Comparison { scenario, story, ways: Vec::new() };
        // A filter needs a list of every key, which only the built-in database can give.
        let filtered =
            (scenario == Scenario::Penetration && !is_own).then_some(Way::SeawallWithFilter);
        if filtered.is_some() {
            comparison.story += " The optional Bloom filter is built first, by one scan.";
        }
        for way in ways.iter().copied().chain(filtered) {
            let plan = scenario.plan(&keys, rate);
            let progress =
                output::progress(format!("{scenario}: {way}"), Some(plan.steps.len() as u64));
            comparison.ways.push(stage.play(plan, way, &progress).await?);
        }
        output.text(&comparison)?;
        summary
            .breaches
            .extend(args.fail_above.iter().filter_map(|limit| limit.breach(&comparison)));
        summary.scenarios.push(comparison);
    }

    output.text(summary.closing())?;
    output.data(&summary)?;
    if let Some(mut file) = report_file {
        // A pipe has no length to set.
        _ = file.set_len(0);
        file.write_all(report::page(&summary).as_bytes()).context("cannot write the report")?;
    }
    Ok(if summary.breaches.is_empty() { Verdict::Passed } else { Verdict::Failed })
}

/// A scenario that was asked for by name must run. `all` leaves out those that cannot.
fn choose(args: &Args, redis: Option<&Redis>, skipped: &mut Vec<String>) -> Result<Vec<Scenario>> {
    let mut chosen = Vec::new();
    for &scenario in Scenario::value_variants() {
        let is_named = args.scenarios.contains(&Choice::One(scenario))
            || args.scenarios.is_empty() && Scenario::CLASSIC.contains(&scenario);
        match obstacle(scenario, args, redis) {
            _ if !is_named && !args.scenarios.contains(&Choice::All) => {}
            Some(obstacle) if is_named => bail!("{scenario} {obstacle}"),
            Some(obstacle) => skipped.push(format!("{scenario} {obstacle}.")),
            None => chosen.push(scenario),
        }
    }
    let mut limited = args.fail_above.iter().filter_map(|limit| limit.scenario);
    match limited.find(|scenario| !chosen.contains(scenario)) {
        Some(scenario) => bail!("--fail-above names {scenario}, which would not run"),
        None => Ok(chosen),
    }
}

fn obstacle(scenario: Scenario, args: &Args, redis: Option<&Redis>) -> Option<&'static str> {
    let is_own = args.database.is_some();
    match scenario {
        Scenario::StaleRace if is_own => Some("writes, so it runs only on the built-in database"),
        Scenario::Batches if is_own => {
            Some("needs a query for many keys, so it runs only on the built-in database")
        }
        Scenario::RedisOutage | Scenario::Batches if redis.is_none() => Some("needs --redis URL"),
        Scenario::RedisOutage if redis.is_some_and(|redis| redis.link.is_cluster()) => Some(
            "needs one server or Sentinel: a Cluster's nodes send clients around the relay that the drill cuts",
        ),
        _ => None,
    }
}

fn setup(args: &Args, stage: &Stage, rate: usize, ways: &[Way]) -> Vec<(&'static str, String)> {
    let source = match &*stage.source {
        Source::Sample(_) => format!(
            "Embedded SQLite. {} ms is added to each query, to stand in for a network and a busy server.",
            stage.latency.as_millis()
        ),
        Source::Own(own) => format!(
            "Your {}, read-only, at most {} queries a second.",
            own.engine(),
            count(rate as u64)
        ),
    };
    let pool =
        format!("{} connections; a query waits up to {PATIENCE:?} for one.", stage.connections);
    let mut setup = vec![("Database", format!("{source} {pool}"))];
    if let Source::Own(own) = &*stage.source {
        setup.push(("Query", own.query().split_whitespace().collect::<Vec<_>>().join(" ")));
    }
    setup.push((
        "Nodes",
        match stage.redis {
            Some(redis) => redis.describe(stage.nodes),
            None => "One, with no Redis. Add --redis URL for several.".into(),
        },
    ));
    setup.push((
        "Cache-aside",
        match (ways.contains(&Way::CacheAside), stage.redis) {
            (false, _) => "Not run, nor is \"no cache\". Add --unprotected to compare them.".into(),
            (true, None) => "Look in a map, else query, and store the row if there is one.".into(),
            (true, Some(_)) => {
                "Look in Redis, else query, and store the row if there is one.".into()
            }
        },
    ));
    let options: Vec<_> = args.set.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let options = match options.is_empty() {
        true => "Default settings: a node runs 32 loads at once and queues the rest.".into(),
        false => format!("Default settings, except {}.", options.join(", ")),
    };
    setup.push(("Seawall", options));
    if cfg!(debug_assertions) {
        setup.push(("Build", "Debug, so latencies are higher than with --release.".into()));
    }
    setup
}
