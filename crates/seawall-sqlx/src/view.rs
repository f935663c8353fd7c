//! What a table's rows feed: a cache's keys, a whole cache, or tags.

use std::fmt;
use std::sync::Arc;

use seawall::__private::{Evictions, Reach};
use seawall::{Cache, Key, Value};
use serde::de::DeserializeOwned;

use crate::row_key::{RowKey, Unreadable};

/// One way in which a table's rows appear in the cache.
///
/// A change invalidates the view under the row's old and new key.
#[derive(Clone)]
#[must_use]
pub struct View {
    /// Tells views apart, in messages and in the database.
    pub(crate) label: String,
    pub(crate) key: Vec<String>,
    pub(crate) depends_on: Option<Vec<String>>,
    pub(crate) target: Arc<dyn Target>,
}

pub(crate) trait Target: Send + Sync {
    fn check(&self, key: &[String]) -> Result<(), String>;
    fn reach(&self) -> Result<Reach, seawall::Error>;
    fn add(&self, key: &RowKey, evictions: &mut Evictions) -> Result<(), Unreadable>;
    fn add_all(&self, evictions: &mut Evictions);
}

impl View {
    /// The entry whose key is the row's values in `columns`.
    ///
    /// One column fills a key such as an integer, `String`, `Uuid`, `Vec<u8>`, plain enum or newtype.
    /// Several fill a tuple or struct, in order. NULL fills an `Option`, and otherwise names no entry.
    /// A value that does not fit the key's type clears the cache.
    pub fn key<K: Key + DeserializeOwned, V: Value>(
        cache: &Cache<K, V>,
        columns: impl IntoIterator<Item: Into<String>>,
    ) -> Self {
        Self::keys_from(cache, columns, |key: K| [key])
    }

    /// The entries that `keys` names, given the row's values in `columns`.
    ///
    /// ```
    /// # fn example(pages: &seawall::Cache<(i64, String), String>) -> seawall_sqlx::View {
    /// seawall_sqlx::View::keys_from(pages, ["id"], |id: i64| ["en", "de"].map(|to| (id, to.into())))
    /// # }
    /// ```
    pub fn keys_from<C: DeserializeOwned, I: IntoIterator<Item = K>, K: Key, V: Value>(
        cache: &Cache<K, V>,
        columns: impl IntoIterator<Item: Into<String>>,
        keys: impl Fn(C) -> I + Send + Sync + 'static,
    ) -> Self {
        let add = move |cache: &Cache<K, V>, row: &RowKey, evictions: &mut Evictions| {
            for key in keys(row.parse()?) {
                evictions.key(cache, key);
            }
            Ok(())
        };
        let target = InCache { cache: cache.clone(), add: Box::new(add), check: RowKey::fits::<C> };
        Self::new(format!("keys of cache {:?}", cache.name()), names(columns), target)
    }

    /// Every entry of the cache, for lists and totals that any row may be part of.
    pub fn all<K: Key, V: Value>(cache: &Cache<K, V>) -> Self {
        let add = |cache: &Cache<K, V>, _: &RowKey, evictions: &mut Evictions| {
            evictions.all(cache);
            Ok(())
        };
        let target = InCache { cache: cache.clone(), add: Box::new(add), check: |_| Ok(()) };
        Self::new(format!("all of cache {:?}", cache.name()), Vec::new(), target)
    }

    /// The entries, in any cache, with the tag that `template` gives for the row: in
    /// `"category:{category_id}"`, the braces stand for that column as text. NULL names no tag.
    ///
    /// Tags cannot be listed, so where another view clears its cache, this one clears all caches.
    pub fn tag(template: &str) -> Self {
        let (texts, columns) = split(template).unwrap_or_default();
        Self::new(format!("tag {template:?}"), columns, Tag { texts })
    }

    /// Updates invalidate the view only if they change one of these columns, or its key.
    /// By default every update does.
    pub fn depends_on(mut self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.depends_on.get_or_insert_default().extend(names(columns));
        self
    }

    fn new(label: String, key: Vec<String>, target: impl Target + 'static) -> Self {
        Self { label, key, depends_on: None, target: Arc::new(target) }
    }

    /// Every column that it names, sorted.
    pub(crate) fn columns(&self) -> Vec<&str> {
        let named = self.key.iter().chain(self.depends_on.iter().flatten());
        let mut columns: Vec<_> = named.map(String::as_str).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut view = f.debug_struct("View");
        view.field("of", &self.label).field("key", &self.key);
        view.field("depends_on", &self.depends_on).finish()
    }
}

fn names(columns: impl IntoIterator<Item: Into<String>>) -> Vec<String> {
    columns.into_iter().map(Into::into).collect()
}

type Add<K, V> =
    Box<dyn Fn(&Cache<K, V>, &RowKey, &mut Evictions) -> Result<(), Unreadable> + Send + Sync>;

struct InCache<K, V> {
    cache: Cache<K, V>,
    add: Add<K, V>,
    check: fn(usize) -> Result<(), String>,
}

impl<K: Key, V: Value> Target for InCache<K, V> {
    fn check(&self, key: &[String]) -> Result<(), String> {
        (self.check)(key.len())
    }

    fn reach(&self) -> Result<Reach, seawall::Error> {
        Reach::of_keys(&self.cache)
    }

    fn add(&self, key: &RowKey, evictions: &mut Evictions) -> Result<(), Unreadable> {
        (self.add)(&self.cache, key, evictions)
    }

    fn add_all(&self, evictions: &mut Evictions) {
        evictions.all(&self.cache);
    }
}

struct Tag {
    /// The text before, between and after the columns. Empty if the template is malformed.
    texts: Vec<String>,
}

/// A template's texts and columns.
fn split(template: &str) -> Option<(Vec<String>, Vec<String>)> {
    let mut pieces = template.split('{');
    let (mut texts, mut columns) = (names(pieces.next()), Vec::new());
    for piece in pieces {
        let (column, text) = piece.split_once('}')?;
        columns.push(column.to_owned());
        texts.push(text.to_owned());
    }
    (!texts.iter().any(|text| text.contains('}'))).then_some((texts, columns))
}

impl Target for Tag {
    fn check(&self, _: &[String]) -> Result<(), String> {
        if self.texts.is_empty() { Err("its braces do not pair up".into()) } else { Ok(()) }
    }

    fn reach(&self) -> Result<Reach, seawall::Error> {
        Reach::of_tags()
    }

    fn add(&self, key: &RowKey, evictions: &mut Evictions) -> Result<(), Unreadable> {
        let mut tag = self.texts[0].clone();
        for (column, text) in self.texts[1..].iter().enumerate() {
            tag.extend([key.text(column)?, text]);
        }
        evictions.tag(tag);
        Ok(())
    }

    fn add_all(&self, evictions: &mut Evictions) {
        evictions.everything();
    }
}
