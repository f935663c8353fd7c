//! Stands in for `wire.rs` without the `redis` feature, so that no other module needs a `cfg`.

use std::iter::Empty;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use futures_util::future::BoxFuture;

use super::address::Address;
use super::reply::{Answer, Cause};
use super::tls::Tls;

#[derive(Default)]
pub(super) struct Batch {}

impl Batch {
    pub fn push<'a>(&mut self, _words: impl Iterator<Item = &'a [u8]>) {}
}

pub(super) enum Wire {}

impl Wire {
    pub async fn open(
        _address: &Address,
        _tls: Option<&Tls>,
        _pulse: Arc<AtomicU64>,
    ) -> Result<(Self, BoxFuture<'static, ()>), Cause> {
        Err(super::url::NO_REDIS.into())
    }

    pub async fn exchange(&self, _batch: Batch) -> Result<Empty<Answer>, Cause> {
        match *self {}
    }
}
