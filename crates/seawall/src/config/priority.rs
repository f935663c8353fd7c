//! The order in which queued loads run.

use std::fmt;
use std::str::FromStr;

/// Where a cache's loads stand in the queue of their source. The least value goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Runs before all others.
    Core,
    /// The default.
    #[default]
    Normal,
    /// Runs when nothing else is waiting.
    Optional,
}

impl Priority {
    fn name(self) -> &'static str {
        match self {
            Self::Core => "core",
            Self::Normal => "normal",
            Self::Optional => "optional",
        }
    }
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Core, Self::Normal, Self::Optional]
            .into_iter()
            .find(|priority| priority.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| "not a priority; use core, normal or optional".into())
    }
}
