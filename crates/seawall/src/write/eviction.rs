//! One thing to invalidate, in a form that can be kept and sent again.

use std::sync::Arc;

use super::tied::tied_nodes;
use crate::key::{Key, Value};
use crate::node::Node;
use crate::remote::{Target, Ticket};
use crate::{Cache, Error, Seawall};

/// The node that acted, and its ticket if it has Redis.
pub(super) type Sent = (Arc<Node>, Option<Ticket>);

#[derive(Clone)]
pub(super) struct Eviction {
    subject: Arc<dyn Subject>,
    /// The scope that it was made in. The default handle is looked up each time, as it can change.
    handle: Option<Seawall>,
    /// It stands for all of its family: the whole cache, or for a tag, everything.
    widened: bool,
}

trait Subject: Send + Sync {
    fn send(&self, handle: Option<&Seawall>, widened: bool) -> Result<Sent, Error>;
    fn family(&self) -> usize;
}

struct InCache<K, V>(Cache<K, V>, Option<K>);

impl<K: Key, V: Value> Subject for InCache<K, V> {
    fn send(&self, handle: Option<&Seawall>, widened: bool) -> Result<Sent, Error> {
        let store = self.0.store(handle)?;
        let ticket = match self.1.as_ref().filter(|_| !widened) {
            Some(key) => store.invalidate(key),
            None => store.invalidate_all(),
        };
        Ok((store.node.clone(), ticket))
    }

    fn family(&self) -> usize {
        self.0.id()
    }
}

struct Tagged {
    tag: String,
    /// In place of the scope's or the default.
    node: Option<Arc<Node>>,
}

impl Subject for Tagged {
    fn send(&self, handle: Option<&Seawall>, widened: bool) -> Result<Sent, Error> {
        let node = match self.node.as_ref().or(handle.map(Seawall::node)) {
            Some(node) => node,
            None => Seawall::process_wide()?.node(),
        };
        let target =
            if widened { Target::Everything } else { Target::Tag(self.tag.as_str().into()) };
        Ok((node.clone(), node.invalidate(&target)))
    }

    fn family(&self) -> usize {
        self.node.as_ref().map_or(0, |node| Arc::as_ptr(node).addr())
    }
}

impl Eviction {
    fn new(subject: impl Subject + 'static, handle: Option<Seawall>) -> Self {
        Self { subject: Arc::new(subject), handle, widened: false }
    }

    pub(super) fn key<K: Key, V: Value>(
        cache: &Cache<K, V>,
        key: K,
        handle: Option<Seawall>,
    ) -> Self {
        Self::new(InCache(cache.clone(), Some(key)), handle)
    }

    pub(super) fn all<K: Key, V: Value>(cache: &Cache<K, V>, handle: Option<Seawall>) -> Self {
        Self::new(InCache(cache.clone(), None), handle)
    }

    /// One for each node that the tag must reach.
    pub(super) fn tag(tag: &str, handle: Option<&Seawall>) -> impl Iterator<Item = Self> {
        let nodes = [None].into_iter().chain(tied_nodes(handle).into_iter().map(Some));
        nodes.map(move |node| Self::new(Tagged { tag: tag.into(), node }, handle.cloned()))
    }

    pub(super) fn send(&self) -> Result<Sent, Error> {
        self.subject.send(self.handle.as_ref(), self.widened)
    }

    pub(super) fn family(&self) -> usize {
        self.subject.family()
    }

    pub(super) fn widened(self) -> Self {
        Self { widened: true, ..self }
    }

    pub(super) fn is_scoped(&self) -> bool {
        self.handle.is_some()
    }
}
