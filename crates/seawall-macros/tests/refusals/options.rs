use renamed::cached;

#[cached]
fn no_ttl() {}

#[cached(tll = "5m")]
fn typo(id: u8) {}

// A broken attribute is reported once, not again by what refers to it.
#[renamed::evicts(typo(1), all(typo))]
fn write() {}

#[cached(ttl = "0")]
fn no_unit() {}

#[cached(ttl = 300)]
fn number() {}

#[cached(ttl = "5M")]
fn months() {}

#[cached(ttl)]
fn no_value() {}

#[cached(ttl = "5m", ttl = "1m")]
fn twice() {}

#[cached(ttl = "5m", capacity = 0)]
fn out_of_range() {}

#[cached(ttl = "5m", max_loads = -1)]
fn negative() {}

#[cached(ttl = "5m", max_bytes = "lots")]
fn size() {}

#[cached(ttl = "5m", eviction = "arc")]
fn choice() {}

#[cached(ttl = "5m", name = "")]
fn unnamed() {}

#[cached(ttl = "5m", key = "id")]
fn foreign() {}

#[cached(ttl = "5m", skip_if = "is_empty")]
fn quoted() {}

#[cached(ttl = "5m", source = "catalog", max_loads = 4)]
fn two_sources() {}

#[cached(ttl = "5m", local, max_bytes = "1MB")]
fn unweighed() {}

#[cached(cache = typo, ttl = "5m")]
fn not_its_cache() {}

#[cached(via = typo, background)]
async fn not_its_load() {}

#[cached(ttl = "5m", skip(pol))]
fn unknown_argument(pool: u8) {}

#[cached(ttl = "5m", skip = pool)]
fn skip_without_list(pool: u8) {}

#[cached(ttl = "5m", skip(pool), tags = [pool])]
fn skipped_tag(pool: u8) {}

fn main() {}
