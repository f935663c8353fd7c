//! The drill's command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;

use super::scenario::Choice;
use super::threshold::Threshold;

const EXAMPLES: &str = "\
Examples:
  seawall drill
  seawall drill all --redis redis://127.0.0.1:6379 --report drill.html
  seawall drill stampede --fail-above loads=1 --fail-above p99=500ms
  seawall drill --trace access.log.gz --capacity 1000,50000
  seawall drill --database postgres://app@db/shop --keys ids.txt \\
      --query 'SELECT * FROM products WHERE id = $1'";

const OWN: &str = "Your own database";
const TRACE: &str = "An access log";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to rehearse [default: penetration stampede avalanche]
    #[arg(value_name = "SCENARIO", ignore_case = true)]
    pub scenarios: Vec<Choice>,
    /// Run several nodes that share this Redis, in a namespace that is removed afterwards
    #[arg(long, value_name = "URL")]
    pub redis: Option<String>,
    /// How many nodes share Redis
    #[arg(long, value_name = "N", default_value_t = 3, requires = "redis", value_parser = value_parser!(u32).range(1..=32))]
    pub nodes: u32,
    /// The most requests a second [default: 2000; 1000 with --redis; 200 with --database]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(20..=20_000))]
    pub rate: Option<u32>,
    /// How many queries the database gets at once [default: 100, or 10 with --database]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=1_000))]
    pub connections: Option<u32>,
    /// Time added to each query of the built-in database
    #[arg(long, value_name = "TIME", default_value = "40ms", conflicts_with = "database", value_parser = latency)]
    pub latency: Duration,
    /// Give Seawall an option, such as max_loads=8 or caches.drill.stale=1m
    #[arg(long, value_name = "OPTION=VALUE", value_parser = option)]
    pub set: Vec<(String, String)>,
    /// Write the results, with charts, as one HTML page
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Exit with 1 if Seawall's figure is higher: loads, peak, errors, stale, p50 or p99
    #[arg(long, value_name = "[SCENARIO.]FIGURE=LIMIT")]
    pub fail_above: Vec<Threshold>,
    /// Stop, with exit code 2, if the scenarios take longer
    #[arg(long, value_name = "TIME", default_value = "3m", value_parser = humantime::parse_duration)]
    pub max_time: Duration,

    /// Rehearse on this PostgreSQL, MySQL or SQLite database, read-only
    #[arg(long, value_name = "URL", help_heading = OWN, requires_all = ["query", "keys"])]
    pub database: Option<String>,
    /// What a load runs. The key is its one parameter: $1, or ? in MySQL
    #[arg(long, value_name = "SQL", help_heading = OWN, requires = "database")]
    pub query: Option<String>,
    /// Keys that exist, one a line, hottest first
    #[arg(long, value_name = "FILE", help_heading = OWN, requires = "database")]
    pub keys: Option<PathBuf>,
    /// Also send the traffic with no cache, and with a plain one
    #[arg(long, help_heading = OWN, requires = "database")]
    pub unprotected: bool,

    /// Replay this log in place of the scenarios: one key a line, gzipped or not; - is stdin
    #[arg(long, value_name = "FILE", help_heading = TRACE, conflicts_with_all = [
        "scenarios", "database", "rate", "connections", "latency", "report", "fail_above", "max_time",
    ])]
    pub trace: Option<PathBuf>,
    /// The cache sizes to compare, in entries
    #[arg(long, value_name = "N,..", help_heading = TRACE, requires = "trace", value_delimiter = ',',
        default_value = "100,1000,10000", value_parser = value_parser!(u64).range(1..))]
    pub capacity: Vec<u64>,
    /// Exit with 1 if the hit ratio at the largest capacity is lower
    #[arg(long, value_name = "PERCENT", help_heading = TRACE, requires = "trace", value_parser = percent)]
    pub min_hit_ratio: Option<f64>,
}

fn latency(text: &str) -> Result<Duration, String> {
    let latency = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    Some(latency).filter(|it| *it <= Duration::from_secs(1)).ok_or_else(|| "at most 1s".into())
}

fn option(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write OPTION=VALUE, as in max_loads=8")?;
    if ["redis_url", "namespace"].contains(&name.trim().to_lowercase().replace('-', "_").as_str()) {
        return Err("the drill uses --redis, and a namespace of its own");
    }
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|number| (0.0..=100.0).contains(number)).ok_or("write a number from 0 to 100")
}
