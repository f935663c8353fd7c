//! How a call was answered.

/// Where an answer came from, as [`observe`](crate::observe) reports it. Later variants are
/// further from a plain hit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Served {
    /// From this process's memory.
    #[default]
    Local,
    /// From Redis.
    Redis,
    /// By a load: this caller's, or one that it waited for.
    Loaded,
    /// "Absent", on the filter's word.
    Filtered,
    /// From an entry past its `ttl` and within `stale`.
    Stale,
    /// From an entry that may have been invalidated while this node was cut off from Redis.
    Unconfirmed,
    /// By the function's `fallback`.
    Fallback,
}

impl Served {
    /// A load that used such an answer is not stored.
    pub(crate) fn is_doubtful(self) -> bool {
        self > Self::Loaded
    }
}
