//! For code that invalidates on behalf of writes made elsewhere, as `seawall-sqlx` does.

use super::Evictions;
use super::eviction::Eviction;
use crate::context::Context;
use crate::key::{Key, Value};
use crate::{Cache, Error, Seawall};

/// The enclosing scope's handle, to carry into a task. The default is not one: `install` replaces it.
pub fn scoped_handle() -> Option<Seawall> {
    Context::current().handle
}

/// Whether there are other nodes, and invalidating one of this cache's keys does not reach them.
///
/// # Errors
///
/// If the cache's settings are bad.
pub fn misses_the_fleet<K: Key, V: Value>(cache: &Cache<K, V>) -> Result<bool, Error> {
    let store = cache.store(scoped_handle().as_ref())?;
    Ok(store.node.remote.is_some() && store.shared.is_none())
}

impl Evictions {
    /// Adds every entry that a tag could have reached.
    pub fn everything(&mut self) -> &mut Self {
        self.list.push(Eviction::tag(String::new(), self.handle.clone()).widened());
        self
    }
}
