use std::collections::HashMap;

use renamed::cached;

#[cached(ttl = "5m")]
struct NotAFunction;

#[cached(ttl = "5m")]
const fn constant() {}

#[cached(ttl = "5m")]
fn borrowed_value(text: &str) -> &str {
    text
}

#[cached(ttl = "5m")]
fn opaque_value() -> impl Sized {}

#[cached(ttl = "5m")]
fn generic_value<T: Default>() -> T {
    T::default()
}

#[cached(ttl = "5m")]
fn ready() -> impl Future<Output = u8> {
    std::future::ready(1)
}

#[cached(ttl = "5m")]
fn opaque_key(name: impl AsRef<str>) {}

#[cached(ttl = "5m")]
fn mutable_key(log: &mut Vec<u8>) {}

#[cached(ttl = "5m")]
fn float_key(price: f64) {}

#[cached(ttl = "5m")]
fn borrowing_key(letters: std::str::Chars<'_>) {}

#[cached(ttl = "5m", skip(a))]
fn half_skipped((a, b): (u8, u8)) {}

#[cached(ttl = "5m", background)]
fn plain_background() {}

#[cached(ttl = "5m", background, skip(log))]
async fn borrowing_background(log: &mut Vec<u8>) {}

#[cached(ttl = "5m", batch = id)]
fn not_a_list(id: u8) -> HashMap<u8, u8> {
    HashMap::new()
}

#[cached(ttl = "5m", batch = ids, skip(log))]
fn lending_batch(log: &mut Vec<u8>, ids: &[u8]) -> HashMap<u8, u8> {
    HashMap::new()
}

#[cached(ttl = "5m", batch = ids, merge = "1ms")]
fn merging_tenants(tenant: u8, ids: &[u8]) -> HashMap<u8, u8> {
    HashMap::new()
}

trait Store {
    #[cached(ttl = "5m")]
    fn no_body(&self);
}

struct Repo;

#[cached(ttl = "5m")]
impl Repo {}

impl Repo {
    #[cached(ttl = "5m")]
    fn mutable_self(&mut self) {}
}

fn main() {}
