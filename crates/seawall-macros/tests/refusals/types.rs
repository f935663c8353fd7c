use renamed::cached;

struct Pool;

#[derive(Clone)]
struct NoSerde;

struct NoClone;

struct Failure;

#[cached(ttl = "5m")]
async fn pool_in_the_key(db: &Pool, id: u8) -> u8 {
    id
}

#[cached(ttl = "5m")]
async fn value_without_serde() -> Option<NoSerde> {
    None
}

#[cached(ttl = "5m", local)]
fn value_without_clone() -> NoClone {
    NoClone
}

#[cached(ttl = "5m")]
async fn error_without_from() -> Result<u8, Failure> {
    Ok(1)
}

#[cached(ttl = "5m", background, skip(db))]
async fn background_without_clone(db: &Pool) {}

#[cached(ttl = "5m", batch = ids)]
fn batch_without_ids(ids: &[u8]) -> Vec<String> {
    Vec::new()
}

#[cached(ttl = "5m", fallback = "none")]
fn fallback_of_another_type() -> u8 {
    1
}

struct Repo;

impl Repo {
    #[cached(ttl = "5m")]
    pub fn self_in_the_key(&self) {}

    #[cached(ttl = "5m", skip(self))]
    fn private_without_serde(&self) -> NoSerde {
        NoSerde
    }
}

fn main() {}
