//! Settings from code, a TOML file and `SEAWALL_*` variables.
//!
//! All three become the same [`Assignment`]s, so an option is read and checked in one place,
//! `options.rs`. No error quotes a value: any of them could be a misplaced password.

mod assignment;
mod file;
mod lookup;
mod name;
mod options;
mod parse;
mod priority;
mod settings;
#[cfg(test)]
mod tests;
mod variables;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use self::assignment::{Assignment, Layer, Origin};
pub(crate) use self::lookup::cache_called;
use self::name::shown;
pub(crate) use self::options::CacheOptions;
pub use self::priority::Priority;
pub(crate) use self::settings::{Limits, Policy, Settings};
use crate::clock::{Clock, FOREVER};
use crate::error::Error;

/// Settings made in code. A TOML file overrides them, and `SEAWALL_*` variables override both.
///
/// Setters never fail: a bad value is reported when the handle is made. `docs/options.md` lists
/// every option.
///
/// ```
/// let config = seawall::Config::new()
///     .redis_url("redis://127.0.0.1:6379")
///     .namespace("shop")
///     .set("caches.product.ttl", "1m");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Config {
    /// TOML paths and their values, in the order they were set.
    settings: Vec<(String, String)>,
    file: Option<PathBuf>,
    clock: Clock,
    ignores_env: bool,
}

impl Config {
    /// The defaults: no Redis, and 32 loads at once per source.
    pub fn new() -> Self {
        Self::default()
    }

    /// Joins the fleet that shares this Redis. A bad or empty URL is an error.
    pub fn redis_url(self, url: impl AsRef<str>) -> Self {
        self.set("redis_url", url.as_ref())
    }

    /// Keeps this fleet's keys apart from others in the same Redis. Default: `seawall`.
    pub fn namespace(self, namespace: impl AsRef<str>) -> Self {
        self.set("namespace", namespace.as_ref())
    }

    /// The longest that a read waits for Redis before going on without it. Default: 250 ms.
    pub fn redis_timeout(self, timeout: Duration) -> Self {
        self.set_span("redis_timeout", timeout)
    }

    /// How long a node that is out of touch with Redis trusts its entries. Default: 2 s.
    pub fn max_lag(self, lag: Duration) -> Self {
        self.set_span("max_lag", lag)
    }

    /// How long after a write its keys are invalidated once more. Default: 1 s.
    pub fn settle(self, delay: Duration) -> Self {
        self.set_span("settle", delay)
    }

    /// `false` switches every cache off.
    pub fn enabled(self, enabled: bool) -> Self {
        self.set("enabled", enabled)
    }

    /// The most loads that this process runs at once, per source. Default: 32.
    pub fn max_loads(self, loads: u32) -> Self {
        self.set("max_loads", loads)
    }

    /// The most loads that wait their turn, per source. More are refused. Default: 10,000.
    pub fn max_queue(self, loads: u32) -> Self {
        self.set("max_queue", loads)
    }

    /// Refuses a load that has waited this long for its turn. By default only `timeout` applies.
    pub fn max_wait(self, wait: Duration) -> Self {
        self.set_span("max_wait", wait)
    }

    /// The most loads that this process starts in a second, per source. Default: no limit.
    pub fn rate(self, loads_per_second: u32) -> Self {
        self.set("rate", loads_per_second)
    }

    /// The most loads that the whole fleet runs at once, per source. Default: no limit.
    pub fn fleet_max_loads(self, loads: u32) -> Self {
        self.set("fleet_max_loads", loads)
    }

    /// Whether loads are refused at once while their source keeps failing. Default: `true`.
    pub fn breaker(self, enabled: bool) -> Self {
        self.set("breaker", enabled)
    }

    /// Sets any option by its TOML path, such as `caches.product.ttl` or `sources.main.max_loads`.
    pub fn set(mut self, path: impl Into<String>, value: impl ToString) -> Self {
        self.settings.push((path.into(), value.to_string()));
        self
    }

    /// Reads this TOML file, unless `SEAWALL_CONFIG` names another. The file must exist.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.file = Some(path.into());
        self
    }

    /// The time to go by. Tests pass [`Clock::manual`].
    pub fn clock(mut self, clock: Clock) -> Self {
        self.clock = clock;
        self
    }

    /// Reads no `SEAWALL_*` variable, so that a test does not depend on where it runs.
    pub fn ignore_env(mut self) -> Self {
        self.ignores_env = true;
        self
    }

    fn set_span(self, option: &str, span: Duration) -> Self {
        self.set(option, humantime::format_duration(saturated(span)))
    }

    pub(crate) fn resolve(self) -> Result<Settings, Error> {
        self.resolve_in(std::env::vars_os())
    }

    fn resolve_in(
        self,
        environment: impl Iterator<Item = (OsString, OsString)>,
    ) -> Result<Settings, Error> {
        let variables = variables::read(environment.filter(|_| !self.ignores_env))?;
        let mut assignments = Vec::new();
        for (path, text) in &self.settings {
            let origin = Origin { layer: Layer::Code, setting: shown(path), location: None };
            assignments.push(Assignment::new(origin, &split_path(path, "."), text)?);
        }
        match (variables.file, self.file) {
            (Some(path), _) => assignments.extend(file::read(&path, "SEAWALL_CONFIG")?),
            (None, Some(path)) => assignments.extend(file::read(&path, "file")?),
            (None, None) => {}
        }
        assignments.extend(variables.assignments);
        Settings::new(assignments, self.clock)
    }
}

/// Lists which options are set, but not their values.
impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let set: Vec<_> = self.settings.iter().map(|(path, _)| shown(path)).collect();
        let file = self.file.as_ref().map(|path| shown(&path.to_string_lossy()));
        f.debug_struct("Config")
            .field("set", &set)
            .field("file", &file)
            .field("ignore_env", &self.ignores_env)
            .finish_non_exhaustive()
    }
}

/// Short enough to add to an `Instant`.
fn saturated(span: Duration) -> Duration {
    span.min(Duration::from_millis(FOREVER))
}

/// Splits at the first and the last separator only, since a name may hold more.
fn split_path<'a>(path: &'a str, separator: &str) -> Vec<&'a str> {
    let Some((table, rest)) = path.split_once(separator) else {
        return vec![path];
    };
    match rest.rsplit_once(separator) {
        Some((name, option)) => vec![table, name.trim_matches(['"', '\'']), option],
        None => vec![table, rest],
    }
}
