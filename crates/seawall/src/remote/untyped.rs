//! Reading a cache's entries without its types or its settings.

use std::sync::Arc;

use super::{Address, Budget, Record, Remote, Shelf, Target};
use crate::link::{Command, Value};
use crate::tags::Tags;

impl Remote {
    /// The size of each key's record. Zero for one that is missing or out of reach.
    pub(crate) async fn sizes(&self, cache: &str, keys: &[&str]) -> Vec<u64> {
        let strlen = |key: &&str| {
            let name = Target::Entry { cache: cache.into(), key: (*key).into() };
            Command::new("STRLEN", &self.key(&name.to_string()))
        };
        let commands = keys.iter().map(strlen).collect();
        let size = |reply| if let Ok(Value::Int(size)) = reply { size as u64 } else { 0 };
        self.request_all(commands).await.into_iter().map(size).collect()
    }

    /// The record of each key, which comes with its tags.
    pub(crate) async fn records(
        self: &Arc<Self>,
        cache: &str,
        keys: Vec<(String, Vec<String>)>,
    ) -> Vec<Option<Record>> {
        let (shelf, tags) =
            (Arc::new(Shelf::for_reading(self.clone(), cache)), Arc::<Tags>::default());
        let mut addresses = Vec::new();
        for (key, names) in keys {
            addresses.push(shelf.address(&key, &tags.capture(0, names)));
        }
        shelf.look_up(addresses, true, &mut Budget(self.timeout)).await
    }
}

impl Record {
    pub(crate) fn is_at(&self, address: &Address) -> bool {
        self.address.name == address.name && self.address.tags == address.tags
    }
}
