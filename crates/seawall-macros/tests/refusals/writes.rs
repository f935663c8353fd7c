use renamed::{cached, evicts, updates};

#[cached(ttl = "5m", skip(_db))]
fn product(_db: &str, id: i64) -> Option<String> {
    Some(id.to_string())
}

#[evicts]
fn nothing() {}

#[evicts(product)]
fn no_key() {}

#[evicts(product(db, id))]
fn skipped_argument(db: &str, id: i64) {}

#[evicts(product(name))]
fn wrong_key(name: bool) {}

#[updates(all(product))]
fn update_of_everything() {}

#[updates(product(1))]
fn wrong_value() -> u8 {
    1
}

struct Repo;

impl Repo {
    #[cached(ttl = "5m", skip(self))]
    fn find(&self, id: u8) -> u8 {
        id
    }

    #[evicts(Self::find(id))]
    fn private_target(&self, id: u8) {}

    #[evicts(self.find(id))]
    fn method_call(&self, id: u8) {}
}

fn main() {}
