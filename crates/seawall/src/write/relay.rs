//! For code that invalidates on behalf of writes made elsewhere, as `seawall-sqlx` does.

use std::sync::Arc;

use super::Evictions;
use super::eviction::Eviction;
use super::tied::tied_nodes;
use crate::context::Context;
use crate::key::{Key, Value};
use crate::node::Node;
use crate::{Cache, Error, Seawall};

/// The enclosing scope's handle, to carry into a task. The default is not one: `install` replaces it.
pub fn scoped_handle() -> Option<Seawall> {
    Context::current().handle
}

/// How far invalidations of one kind go from here.
pub struct Reach {
    node: Arc<Node>,
    is_local: bool,
}

impl Reach {
    /// # Errors
    ///
    /// If the cache's settings are bad.
    pub fn of_keys<K: Key, V: Value>(cache: &Cache<K, V>) -> Result<Self, Error> {
        let store = cache.store(scoped_handle().as_ref())?;
        Ok(Self { node: store.node.clone(), is_local: store.shared.is_none() })
    }

    /// # Errors
    ///
    /// If the handle's settings are bad.
    pub fn of_tags() -> Result<Self, Error> {
        let current = Seawall::current()?.node().clone();
        let nodes = tied_nodes(scoped_handle().as_ref()).into_iter().chain([current.clone()]);
        let node = nodes.rev().find(|node| node.remote.is_some()).unwrap_or(current);
        Ok(Self { node, is_local: false })
    }

    /// Whether the node can have others beside it.
    pub fn has_redis(&self) -> bool {
        self.node.remote.is_some()
    }

    /// Whether they stay in this process.
    pub fn is_local(&self) -> bool {
        self.is_local
    }

    /// Whether they would stay pending now. It waits for the first attempt to reach Redis.
    pub async fn is_cut_off(&self) -> bool {
        let Some(remote) = &self.node.remote else { return false };
        remote.started().await;
        !remote.is_connected()
    }
}

impl Evictions {
    /// Adds every entry that a tag could have reached.
    pub fn everything(&mut self) -> &mut Self {
        self.list.extend(Eviction::tag("", self.handle.as_ref()).map(Eviction::widened));
        self
    }
}
