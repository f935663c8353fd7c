//! Configuration, with the variables passed in.

mod files;
mod layers;
mod mistakes;

use std::time::Duration;

use super::{CacheOptions, Config, Policy, Settings};
use crate::error::Error;

fn resolve(
    config: Config,
    toml: impl AsRef<[u8]>,
    variables: &[(&str, &str)],
) -> Result<Settings, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("seawall.toml");
    std::fs::write(&path, toml).unwrap();
    let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
    config.file(path).resolve_in(variables)
}

fn from_file(toml: impl AsRef<[u8]>) -> Result<Settings, Error> {
    resolve(Config::new(), toml, &[])
}

fn from_variables(variables: &[(&str, &str)]) -> Result<Settings, Error> {
    resolve(Config::new(), "", variables)
}

fn from_code(config: Config) -> Result<Settings, Error> {
    config.ignore_env().resolve()
}

/// What `ttl = "1h"` on an attribute says.
fn attribute() -> CacheOptions {
    CacheOptions { ttl: Some(Duration::from_secs(3600)), ..CacheOptions::default() }
}

fn policy(settings: &Settings, cache: &str) -> Policy {
    settings.policy(cache, &attribute()).unwrap()
}

/// The setting and the problem.
#[track_caller]
fn mistake<T>(result: Result<T, Error>) -> (String, String) {
    match result {
        Err(Error::Config { setting, problem }) => (setting, problem),
        _ => panic!("expected a configuration error"),
    }
}
