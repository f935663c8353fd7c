//! Tags and `clear` in the process. Both take constant time: entries and flights hold a [`Validity`]
//! from before their load, and it is checked when they are used.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// How many times a cache has been cleared.
pub(crate) type Era = u32;

/// The tags that some entry or flight holds.
#[derive(Default)]
pub(crate) struct Tags(Mutex<HashMap<Arc<str>, Weak<Tag>>>);

struct Tag {
    name: Arc<str>,
    revoked: AtomicBool,
    table: Weak<Tags>,
}

impl Tags {
    pub(crate) fn capture(self: &Arc<Self>, era: Era, mut names: Vec<String>) -> Validity {
        names.sort_unstable();
        names.dedup();
        let tags = (!names.is_empty())
            .then(|| Arc::new(names.iter().map(|name| self.tag(name)).collect()));
        Validity { era, tags: HeldTags(tags) }
    }

    fn tag(self: &Arc<Self>, name: &str) -> Arc<Tag> {
        let mut table = self.0.lock();
        table.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let tag = Arc::new(Tag {
                name: name.into(),
                revoked: false.into(),
                table: Arc::downgrade(self),
            });
            table.insert(tag.name.clone(), Arc::downgrade(&tag));
            tag
        })
    }

    pub(crate) fn revoke(&self, name: &str) {
        let mut table = self.0.lock();
        let tag = table.remove(name).and_then(|tag| tag.upgrade());
        // Under the lock, so that a racing `revoke` that finds nothing returns only after this one.
        tag.iter().for_each(|tag| tag.revoked.store(true, Ordering::SeqCst));
        // A tag's destructor takes the lock.
        drop(table);
    }

    #[cfg(test)]
    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        let Some(tags) = self.table.upgrade() else { return };
        let mut table = tags.0.lock();
        if table.get(&self.name).is_some_and(|tag| tag.strong_count() == 0) {
            table.remove(&self.name);
        }
    }
}

#[derive(Clone)]
pub(crate) struct Validity {
    pub era: Era,
    pub tags: HeldTags,
}

#[derive(Clone)]
pub(crate) struct HeldTags(Option<Arc<Vec<Arc<Tag>>>>);

impl HeldTags {
    #[inline]
    pub(crate) fn stand(&self) -> bool {
        let stands = |tag: &Arc<Tag>| !tag.revoked.load(Ordering::Acquire);
        self.0.as_ref().is_none_or(|tags| tags.iter().all(stands))
    }
}

impl Validity {
    #[inline]
    pub(crate) fn untagged(era: Era) -> Self {
        Self { era, tags: HeldTags(None) }
    }

    #[inline]
    pub(crate) fn holds(&self, era: Era) -> bool {
        self.era == era && self.tags.stand()
    }

    /// In sorted order.
    pub(crate) fn tag_names(&self) -> impl Iterator<Item = &str> {
        self.tags.0.iter().flat_map(|tags| tags.iter()).map(|tag| &*tag.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_revoked_tag_ends_earlier_holders_only_and_leaves_nothing_behind() {
        let tags = Arc::new(Tags::default());
        let capture = |name: &str| tags.capture(0, vec![name.into(), "both".into()]);
        let (before, other) = (capture("a"), capture("b"));
        tags.revoke("a");
        let after = capture("a");
        assert_eq!(
            [&before, &other, &after].map(|validity| validity.holds(0)),
            [false, true, true]
        );
        assert!(!after.holds(1));

        drop(before);
        tags.revoke("a");
        assert!(!after.holds(0), "dropping the old tag must not unlist the new one");
        drop((other, after));
        assert_eq!(tags.len(), 0);
    }
}
