//! One entry, from its key as a person types it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value as Json;

use super::{Operator, Order, Result};
use crate::codec;
use crate::control::messages::Finding;

/// What a typed key stands for. Only nodes know a key's type, so without them `42` stands for both
/// the number and the string. Builds may differ too.
pub struct Keys {
    /// With their tags, if a node has told them.
    texts: BTreeMap<String, Option<Vec<String>>>,
    is_sealed: bool,
    /// How many nodes hold the entry in memory.
    pub holders: usize,
    /// How many are live.
    pub nodes: usize,
}

impl Keys {
    /// The keys as Redis spells them.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.texts.keys().map(String::as_str)
    }
}

/// What Redis has under a key.
#[derive(Serialize)]
pub struct EntryView {
    /// As Redis spells it.
    pub key: String,
    /// As a node named them.
    pub tags: Vec<String>,
    /// Of the whole record.
    pub bytes: u64,
    /// What is left of the lease, while a node is loading.
    pub lease_ms: Option<u64>,
    /// The record is neither a value nor a lease.
    pub is_garbage: bool,
    /// The value, if it has one.
    pub stored: Option<StoredValue>,
}

/// A value in Redis.
#[derive(Serialize)]
pub struct StoredValue {
    /// `fresh`, `due`, `stale`, `expired` or `invalidated`; `unverified` if no node could name its tags.
    pub state: &'static str,
    /// Since its load began.
    pub age_ms: u64,
    /// The age at which it expires.
    pub ttl_ms: u64,
    /// The cache's `version` when it was stored.
    pub version: u32,
    /// Whether LZ4 was applied.
    pub is_compressed: bool,
    /// The key has no row.
    pub is_absent: bool,
    /// Null if it is absent.
    pub value: Json,
}

impl Operator {
    /// Asks the nodes what a typed key stands for.
    pub async fn keys(&self, cache: &str, typed: &str) -> Result<Keys> {
        let order = Order::Find { cache: cache.into(), key: typed.into() };
        let findings = self.roll_call::<Finding>(&order, self.patience).await?;
        let mut keys =
            Keys { texts: BTreeMap::new(), is_sealed: false, holders: 0, nodes: findings.live() };
        let mut problem = None;
        for finding in findings.said() {
            match finding {
                Finding::Key { key, tags, is_held, is_sealed } => {
                    keys.texts.insert(key.clone(), Some(tags.clone()));
                    keys.holders += usize::from(*is_held);
                    keys.is_sealed = *is_sealed;
                }
                Finding::NotAKey { key_type } => {
                    problem = Some(format!(
                        "`{typed}` is not a key of `{cache}`: write a `{key_type}` as JSON"
                    ));
                }
                Finding::LocalCache => {
                    problem = Some(format!(
                        "`{cache}` is local, so its keys have no text; it can be cleared"
                    ));
                }
                Finding::NoSuchCache => {}
            }
        }
        if keys.texts.is_empty() {
            problem.map_or(Ok(()), Err)?;
            // As typed too, because parsing sorts a struct's fields.
            let json =
                typed.parse::<Json>().ok().map(|json| [json.to_string(), typed.trim().into()]);
            let guesses = json.into_iter().flatten().chain([Json::from(typed).to_string()]);
            keys.texts = guesses.map(|text| (text, None)).collect();
        }
        Ok(keys)
    }

    /// The largest record that Redis has for any of `keys`.
    pub async fn entry(&self, cache: &str, keys: &Keys) -> Result<EntryView> {
        let wanted =
            keys.texts.iter().map(|(key, tags)| (key.clone(), tags.clone().unwrap_or_default()));
        let records = self.remote.records(cache, wanted.collect()).await;
        let records =
            keys.texts.iter().zip(records).filter_map(|(key, record)| Some((key, record?)));
        let largest = records.max_by_key(|(_, record)| record.len());
        let ((key, tags), record) = largest.ok_or("the entry's Redis is out of reach")?;
        let contents = self.remote.contents(&record);
        let stored = contents.value.map(|held| {
            let state = match held.age {
                age if age >= held.spans.ends => "expired",
                _ if !held.is_current && tags.is_none() => "unverified",
                _ if !held.is_current => "invalidated",
                age if age >= held.spans.expires => "stale",
                age if age >= held.spans.due => "due",
                _ => "fresh",
            };
            let value =
                held.body.map(|body| codec::as_json(body.bytes, body.compressed, keys.is_sealed));
            Ok::<_, String>(StoredValue {
                state,
                age_ms: held.age,
                ttl_ms: held.spans.expires,
                version: held.version,
                is_compressed: held.body.is_some_and(|body| body.compressed),
                is_absent: value.is_none(),
                value: value.transpose().map_err(|error| error.to_string())?.unwrap_or_default(),
            })
        });
        Ok(EntryView {
            key: key.clone(),
            tags: tags.clone().unwrap_or_default(),
            bytes: record.len(),
            lease_ms: contents.lease,
            is_garbage: contents.is_garbage,
            stored: stored.transpose()?,
        })
    }
}
