//! Running the binary, and reading what it printed.

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::NamedTempFile;

/// Keeps a busy machine from looking like a dead Redis.
pub const PATIENT: &str = "--set redis_timeout=10s --set max_lag=60s";

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// `words` is split at spaces. Each of `rest` is one more argument.
pub fn command(words: &str, rest: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_seawall"));
    command.args(words.split_whitespace()).args(rest).env_remove("CLICOLOR_FORCE");
    command
}

pub fn seawall(words: &str, rest: &[&str]) -> Ran {
    command(words, rest).output().unwrap().into()
}

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

pub fn path(file: &NamedTempFile) -> &str {
    file.path().to_str().unwrap()
}

/// One figure of one way in a drill's JSON.
#[track_caller]
pub fn figure(drill: &Value, scenario: &str, way: &str, name: &str) -> u64 {
    let find = |list: &Value, field: &str, wanted: &str| {
        list.as_array()?.iter().find(|item| item[field] == wanted).cloned()
    };
    let ways = find(&drill["scenarios"], "scenario", scenario).map(|it| it["ways"].clone());
    let figure = ways.and_then(|ways| find(&ways, "way", way)?[name].as_u64());
    figure.unwrap_or_else(|| panic!("no {scenario}.{way}.{name} in {drill:#}"))
}

impl Ran {
    #[track_caller]
    pub fn text(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    /// The command could not do its work, and said why.
    #[track_caller]
    pub fn gave_up(&self, cause: &str) -> &Self {
        assert_eq!(self.code, Some(2), "{}{}", self.stdout, self.stderr);
        assert!(self.stderr.contains(cause), "no `{cause}` in: {}", self.stderr);
        self
    }

    #[track_caller]
    pub fn never_said(&self, secret: &str) -> &Self {
        let said = [&*self.stdout, &*self.stderr].concat();
        assert!(!said.contains(secret), "{said}");
        self
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }
}
