//! The eviction policies that a user can name.

use std::fmt;
use std::str::FromStr;

/// Which entry leaves a full in-process tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Eviction {
    /// Resists scans and loops, and shifts between recency and frequency with the workload.
    #[default]
    Adaptive,
    /// The least recently used entry. Keeping the exact order costs each hit a shared write.
    Lru,
    /// The least frequently used entry; among equals, the oldest.
    Lfu,
    /// The oldest entry, however much it is used.
    Fifo,
}

impl Eviction {
    const ALL: [Self; 4] = [Self::Adaptive, Self::Lru, Self::Lfu, Self::Fifo];

    fn name(self) -> &'static str {
        match self {
            Self::Adaptive => "adaptive",
            Self::Lru => "lru",
            Self::Lfu => "lfu",
            Self::Fifo => "fifo",
        }
    }
}

impl fmt::Display for Eviction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Eviction {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|eviction| eviction.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| {
                format!("{text:?} is not an eviction policy; use adaptive, lru, lfu or fifo")
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_in_any_letter_case() {
        for eviction in Eviction::ALL {
            assert_eq!(eviction.to_string().parse(), Ok(eviction));
            assert_eq!(eviction.to_string().to_uppercase().parse(), Ok(eviction));
        }
    }

    #[test]
    fn an_unknown_name_lists_the_choices() {
        let message = "arc".parse::<Eviction>().unwrap_err();
        for eviction in Eviction::ALL {
            assert!(message.contains(eviction.name()), "{message}");
        }
    }
}
