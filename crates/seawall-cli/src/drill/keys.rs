//! The keys that scenarios ask for.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use indicatif::ProgressBar;

use crate::key_file::{Key, KeyFile, is_uuid};

/// As many as any scenario uses, at the highest rate.
pub const MOST: usize = 10_000;

/// Distinct keys that exist, hottest first. Never empty.
pub struct Keys(pub Vec<Key>);

impl Keys {
    /// Those of the built-in database.
    pub fn numbered() -> Self {
        Self((1..=MOST as u64).map(|line| Key { line, text: line.to_string() }).collect())
    }

    pub fn read(path: &Path) -> Result<Self> {
        let mut seen = HashSet::new();
        let is_new =
            |key: &Result<Key>| key.as_ref().map_or(true, |key| seen.insert(key.text.clone()));
        let keys = KeyFile::open(path, &ProgressBar::hidden())?.filter(is_new).take(MOST);
        Ok(Self(keys.collect::<Result<_>>()?))
    }

    /// Fewer, if there are no more.
    pub fn first(&self, many: usize) -> Vec<String> {
        self.0.iter().take(many).map(|key| key.text.clone()).collect()
    }

    /// The `n`th key of the same form as the others that is most unlikely to exist.
    pub fn absent(&self, n: usize) -> String {
        match &self.0[0].text {
            key if key.parse::<i64>().is_ok() => format!("-{}", 1_000 + n),
            key if is_uuid(key) => format!("5ea3a110-0000-4000-8000-{n:012x}"),
            _ => format!("seawall-drill-absent-{n}"),
        }
    }
}
