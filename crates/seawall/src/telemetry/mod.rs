//! What a node can tell about itself, beyond the counters in `stats`.

mod facade;
mod histogram;
mod ranking;
mod status;

pub(crate) use self::facade::publish;
pub use self::histogram::Distribution;
pub(crate) use self::histogram::Histogram;
pub(crate) use self::ranking::{Ranking, Sampler};
pub use self::status::{SourceStatus, Status};
