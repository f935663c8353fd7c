//! Forcing the fleet to shed loads.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Steering;
use crate::clock::{Millis, millis};
use crate::link::Fault;
use crate::node::Node;
use crate::remote::Remote;
use crate::{Delivery, Priority, Seawall};

const NOTICE: &str = "degradation";
const VERSION: &str = "SW1:";

/// No level is forced for longer, so that a forgotten one ends.
const LONGEST: Millis = 24 * 60 * 60 * 1000;

/// Which loads the whole fleet refuses. A call whose load is refused gets the entry that its node
/// holds, its `fallback`, or [`Error::Overloaded`](crate::Error::Overloaded). A function that
/// returns no `Result` is never refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Degradation {
    /// None.
    #[default]
    Off,
    /// Those of `optional` priority, and warm-ups.
    ShedOptional,
    /// All but those of `core` priority.
    CoreOnly,
    /// All.
    CacheOnly,
}

impl Degradation {
    fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::ShedOptional => "shed-optional",
            Self::CoreOnly => "core-only",
            Self::CacheOnly => "cache-only",
        }
    }

    fn notice(self) -> String {
        format!("{VERSION}{self}")
    }

    fn from_notice(notice: &str) -> Option<Self> {
        notice.strip_prefix(VERSION)?.parse().ok()
    }

    /// A missing notice changes nothing, as Redis may have evicted it. So "off" is posted too, for
    /// as long as any other level could last.
    pub(super) async fn post(self, remote: &Remote, span: Millis) -> Result<(), Fault> {
        let span = if self == Self::Off { LONGEST } else { span.min(LONGEST) };
        remote.post_notice(NOTICE, self.notice(), span).await
    }
}

impl fmt::Display for Degradation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Degradation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Off, Self::ShedOptional, Self::CoreOnly, Self::CacheOnly]
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| "not a level; use shed-optional, core-only, cache-only or off".into())
    }
}

impl Steering {
    /// The level in force, and how long it has left.
    pub(crate) fn degradation(&self, now: Millis) -> (Degradation, Millis) {
        let is_in_force = self.level != Degradation::Off && now < self.until;
        if is_in_force { (self.level, self.until - now) } else { (Degradation::Off, 0) }
    }

    pub(crate) fn sheds(&self, priority: Priority, now: Millis) -> bool {
        self.degradation(now).0
            >= match priority {
                Priority::Optional => Degradation::ShedOptional,
                Priority::Normal => Degradation::CoreOnly,
                Priority::Core => Degradation::CacheOnly,
            }
    }
}

impl Seawall {
    /// Forces `level` on the whole fleet for `span`, which is a day at most. It takes effect here
    /// at once, on other nodes within a second, and on those that start meanwhile.
    /// [`Degradation::Off`] ends it early.
    pub async fn degrade(&self, level: Degradation, span: Duration) -> Delivery {
        let node = self.node();
        let until = node.settings.clock.now() + millis(span).min(LONGEST);
        node.steer(|state| {
            (state.steering.level, state.steering.until) = (level, until);
            state.unposted = true;
        });
        let Some(remote) = &node.remote else { return Delivery::Delivered };
        remote.started().await;
        if node.agree_on_degradation(remote).await {
            Delivery::Delivered
        } else {
            Delivery::Pending
        }
    }
}

impl Node {
    /// Posts the level that was set here, or else takes the fleet's. False if Redis did not help.
    pub(super) async fn agree_on_degradation(&self, remote: &Remote) -> bool {
        let _in_turn = self.control.agreeing.lock().await;
        let (ours, unposted) = {
            let state = self.control.state.lock();
            (state.steering, state.unposted)
        };
        let now = self.settings.clock.now();
        if unposted {
            let (level, left) = ours.degradation(now);
            let is_posted = level.post(remote, left).await.is_ok();
            let state = &mut *self.control.state.lock();
            let is_latest =
                (state.steering.level, state.steering.until) == (ours.level, ours.until);
            state.unposted &= !(is_posted && is_latest);
            return is_posted;
        }
        let Some((notice, left)) = remote.notice(NOTICE).await else { return false };
        let Some(level) = Degradation::from_notice(&notice) else { return false };
        self.steer(|state| {
            if !state.unposted {
                (state.steering.level, state.steering.until) = (level, now + left.min(LONGEST));
            }
        });
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notices_are_pinned() {
        for (level, notice) in [
            (Degradation::Off, "SW1:off"),
            (Degradation::ShedOptional, "SW1:shed-optional"),
            (Degradation::CoreOnly, "SW1:core-only"),
            (Degradation::CacheOnly, "SW1:cache-only"),
        ] {
            assert_eq!(level.notice(), notice);
            assert_eq!(Degradation::from_notice(notice), Some(level));
        }
        assert_eq!(Degradation::from_notice("SW2:off"), None);
    }
}
