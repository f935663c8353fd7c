//! `doctor`: checks each primary for what Seawall needs. It writes nothing.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use console::style;
use futures_util::future::try_join_all;
use seawall::__private::RawRedis;
use serde::Serialize;

use super::{Place, Plainly};
use crate::exit::Verdict;
use crate::output::{Output, millis, printable};

const OLDEST_VERSION: (u32, u32) = (6, 2);
const PINGS: usize = 21;
/// A fifth of the default `redis_timeout`.
const SLOW: Duration = Duration::from_millis(50);

/// Each command that Seawall sends. A server checks permission before it looks at the arguments,
/// so those that would write are given bad ones.
const COMMANDS: [&str; 22] = [
    "GET _",
    "MGET _",
    "GETRANGE _ 0 0",
    "STRLEN _",
    "PTTL _",
    "SET _ x PX 0",
    "SETRANGE _ -1 x",
    "DEL _",
    "PEXPIRE _ x",
    "EVAL return 1 _",
    "EVALSHA 0 1 _",
    "XADD _ x x x",
    "XREAD STREAMS _ 0",
    "XREVRANGE _ + -",
    "ZADD _ x x",
    "ZCARD _",
    "ZRANGE _ 0 0",
    "ZREM _ x",
    "ZREMRANGEBYSCORE _ x x",
    "HSET _ x x x",
    "HLEN _",
    "HGETALL _",
];

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Grade {
    Ok,
    /// Seawall keeps its promises, at a cost.
    Warning,
    Problem,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    grade: Grade,
    found: String,
    mend: Option<String>,
}

#[derive(Serialize)]
struct Server {
    address: String,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Diagnosis {
    redis: String,
    servers: Vec<Server>,
}

pub async fn run(place: Place, output: Output) -> Result<Verdict> {
    let location = place.locate()?;
    let redis = location.servers().await.plainly()?;
    let primaries = redis.primaries();
    let checks = primaries.iter().map(|primary| examine(&redis, primary, location.namespace()));
    let diagnosis = Diagnosis { servers: try_join_all(checks).await?, redis: redis.to_string() };
    output.result(&diagnosis)?;
    let mut findings = diagnosis.servers.iter().flat_map(|server| &server.findings);
    Ok(if findings.any(|it| it.grade == Grade::Problem) {
        Verdict::Failed
    } else {
        Verdict::Passed
    })
}

async fn examine(redis: &RawRedis, primary: &(String, u16), namespace: &str) -> Result<Server> {
    let address = format!("{}:{}", primary.0, primary.1);
    let ask = async |words: &[&str]| {
        redis
            .probe(primary, words)
            .await
            .plainly()
            .with_context(|| format!("cannot examine {address}"))
    };
    let info = Info(ask(&["INFO"]).await?.unwrap_or_default());
    let (key, mut denied) = (format!("{namespace}:doctor"), Vec::new());
    for command in COMMANDS {
        let words: Vec<_> =
            command.split(' ').map(|word| if word == "_" { &key } else { word }).collect();
        if let Err(error) = ask(&words).await?
            && (error.starts_with("NOPERM") || error.contains("unknown command"))
        {
            denied.push(words[0].to_lowercase());
        }
    }
    let mut trips = Vec::new();
    while trips.len() < PINGS && trips.iter().sum::<Duration>() < Duration::from_secs(2) {
        let sent = Instant::now();
        _ = ask(&["PING"]).await?;
        trips.push(sent.elapsed());
    }
    trips.sort();
    let findings = vec![
        version(&info),
        permissions(&denied, namespace),
        eviction(&info),
        topology(&info, redis),
        latency(trips[trips.len() / 2]),
    ];
    Ok(Server { address, findings })
}

struct Info(String);

impl Info {
    fn get(&self, field: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
    }

    fn number(&self, field: &str) -> u64 {
        self.get(field).and_then(|text| text.parse().ok()).unwrap_or(0)
    }
}

impl Finding {
    fn ok(check: &'static str, found: impl Into<String>) -> Self {
        Self { check, grade: Grade::Ok, found: found.into(), mend: None }
    }

    fn but(self, grade: Grade, mend: impl Into<String>) -> Self {
        Self { grade, mend: Some(mend.into()), ..self }
    }
}

fn version(info: &Info) -> Finding {
    if let Some(version) = info.get("valkey_version") {
        return Finding::ok("version", format!("Valkey {version}"));
    }
    let version = info.get("redis_version").unwrap_or("of an unknown version");
    let finding = Finding::ok("version", format!("Redis {version}"));
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(version) if version >= OLDEST_VERSION => finding,
        Some(_) => finding.but(Grade::Problem, "Upgrade to Redis 6.2 or later, or to Valkey."),
        None => finding.but(Grade::Warning, "Make sure that it is Redis 6.2 or later."),
    }
}

fn permissions(denied: &[String], namespace: &str) -> Finding {
    if denied.is_empty() {
        return Finding::ok("permissions", "every command is allowed");
    }
    let rules = format!("~{namespace}:* +{}", denied.join(" +"));
    Finding::ok("permissions", format!("refused: {}", denied.join(", "))).but(
        Grade::Problem,
        format!("Run ACL SETUSER <user> {rules}, and undo any rename-command."),
    )
}

fn eviction(info: &Info) -> Finding {
    let (limit, used) = (info.number("maxmemory"), info.number("used_memory"));
    let policy = info.get("maxmemory_policy").unwrap_or("unknown");
    if limit == 0 {
        return Finding::ok("eviction", "memory has no limit").but(
            Grade::Warning,
            "Set maxmemory, and maxmemory-policy volatile-lru, so that Redis cannot outgrow its machine.",
        );
    }
    let share = used as f64 / limit as f64 * 100.0;
    let finding =
        Finding::ok("eviction", format!("{policy}, with {share:.0}% of maxmemory in use"));
    let mend = |cost| format!("Set maxmemory-policy volatile-lru: {cost}.");
    match policy {
        "noeviction" if used >= limit => {
            finding.but(Grade::Problem, mend("no new entry is stored now"))
        }
        "noeviction" => {
            finding.but(Grade::Warning, mend("once it is full, no new entry is stored"))
        }
        _ if policy.ends_with("-lru") || policy.ends_with("-lfu") => finding,
        _ => finding.but(
            Grade::Warning,
            mend("this one also evicts busy keys, such as leases and generations"),
        ),
    }
}

fn topology(info: &Info, redis: &RawRedis) -> Finding {
    let replicas = info.number("connected_slaves");
    let role = match redis.primaries().len() {
        shards if redis.is_cluster() => format!("one of {shards} primaries in a Cluster"),
        _ => "a primary".into(),
    };
    let finding = Finding::ok("topology", format!("{role}; replicas: {replicas}"));
    if replicas > 0 {
        return finding;
    }
    finding.but(
        Grade::Warning,
        "Add a replica, with Sentinel or Cluster to promote it: while this server is down, each node loads for itself.",
    )
}

fn latency(median: Duration) -> Finding {
    let finding =
        Finding::ok("latency", format!("{} from here", millis(median.as_secs_f64() * 1e3)));
    if median < SLOW {
        return finding;
    }
    finding.but(
        Grade::Warning,
        "If the nodes are as far away, move Redis nearer, or set redis_timeout to five times this.",
    )
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Server { address, findings } in &self.servers {
            writeln!(f, "{}", printable(address))?;
            for Finding { check, grade, found, mend } in findings {
                let grade = match grade {
                    Grade::Ok => style("ok").green(),
                    Grade::Warning => style("warning").yellow(),
                    Grade::Problem => style("problem").red(),
                };
                writeln!(f, "  {grade:<8} {check:<12} {}", printable(found))?;
                mend.iter().try_for_each(|mend| writeln!(f, "{:24}{mend}", ""))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_as_numbers() {
        let grade = |text: &str| version(&Info(format!("redis_version:{text}\r\n"))).grade;
        assert!(["6.2.0", "7.0.15", "10.0.0"].map(grade) == [Grade::Ok; 3]);
        assert!(["6.0.20", "5.10.1"].map(grade) == [Grade::Problem; 2]);
    }
}
