//! Which nodes a tag is invalidated on.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::node::Node;
use crate::{Seawall, handle};

static TIED: Mutex<Vec<Weak<Node>>> = Mutex::new(Vec::new());

/// Notes a node to which a cache with tags is tied. No scope leads to such a cache.
pub(crate) fn note_tied_tags(node: &Arc<Node>) {
    let mut tied = TIED.lock();
    tied.retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(node));
    tied.push(Arc::downgrade(node));
}

/// The nodes, besides the default, that a tag goes to. In a scope it stays on that scope's handle.
pub(super) fn tied_nodes(scope: Option<&Seawall>) -> Vec<Arc<Node>> {
    if scope.is_some() {
        return Vec::new();
    }
    let default = handle::installed().map(|handle| Arc::as_ptr(handle.node()));
    let tied = TIED.lock();
    tied.iter().filter(|node| Some(node.as_ptr()) != default).filter_map(Weak::upgrade).collect()
}
