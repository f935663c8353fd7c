//! Functions that are handed a database transaction outside [`transaction`](crate::transaction).

use std::any::type_name;
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::{Keys, Slot};
use crate::context::{self, Context};
use crate::key::{Key, Value};
use crate::read::Miss;
use crate::write::{self, Evictions};
use crate::{AsKey, Cache};

/// A type's name alone would also match an application's own `Transaction`, such as a payment.
const DRIVERS: [&str; 11] = [
    "deadpool_postgres",
    "duckdb",
    "libsql",
    "mysql",
    "mysql_async",
    "postgres",
    "rusqlite",
    "sea_orm",
    "sqlx",
    "sqlx_core",
    "tokio_postgres",
];

/// What one function has learnt of its arguments' types.
pub struct Handed {
    function: &'static str,
    transaction: Slot<bool>,
    warned: Once,
}

impl Handed {
    /// For the function of this name.
    pub const fn new(function: &'static str) -> Self {
        Self { function, transaction: Slot::new(), warned: Once::new() }
    }

    /// Whether the arguments hold a transaction that no scope marks. It says so the first time.
    #[inline]
    pub fn stray_transaction<Unasked>(&self, _: Unasked, has_said_so: bool) -> bool {
        (has_said_so || *self.transaction.get(|| names_a_transaction(type_name::<Unasked>())))
            && self.is_stray()
    }

    #[cold]
    fn is_stray(&self) -> bool {
        let stray = Context::current().transaction.is_none();
        if stray {
            self.warned.call_once(|| {
                tracing::warn!(
                    function = self.function,
                    "handed a database transaction outside `seawall::transaction`: nothing is read \
                     from the cache or stored, and evictions cannot wait for the commit. Begin \
                     and commit it inside that scope. A sqlx \
                     connection counts as one if it cannot be asked: name its type, and turn on the \
                     feature `sqlx`"
                );
            });
        }
        stray
    }
}

/// Probes an argument for a sqlx connection, which is what `&mut *tx` gives.
pub struct Argument<'a, T>(pub &'a T);

#[cfg(feature = "sqlx")]
impl<C: sqlx::Connection> Argument<'_, &mut C> {
    /// Asks it.
    #[inline]
    pub fn says_transaction(self) -> bool {
        self.0.is_in_transaction()
    }

    /// Hides its type from the search by name.
    #[inline]
    pub fn unless_asked(self) {}
}

/// For an argument that only its type's name can give away.
pub trait Unasked<'a, T>: Sized {
    /// No.
    #[inline]
    fn says_transaction(self) -> bool {
        false
    }

    /// The argument.
    fn unless_asked(self) -> &'a T;
}

impl<'a, T> Unasked<'a, T> for Argument<'a, T> {
    #[inline]
    fn unless_asked(self) -> &'a T {
        self.0
    }
}

fn names_a_transaction(types: &str) -> bool {
    let ends_a_path = |c: char| !c.is_alphanumeric() && !"_:".contains(c);
    let is_transaction = |path: &str| {
        path.split_once("::").is_some_and(|(krate, _)| DRIVERS.contains(&krate))
            && (path.ends_with("Transaction") || path.ends_with("Savepoint"))
    };
    // Behind `impl Executor`, nothing tells `&mut *tx` from a connection of the pool.
    let is_bare_connection = |path: &str| {
        path.starts_with("sqlx_") && path.ends_with("Connection") && !path.contains("::pool::")
    };
    let mut borrowed = types.split("&mut ").skip(1).filter_map(|it| it.split(ends_a_path).next());
    types.split(ends_a_path).any(is_transaction) || borrowed.any(is_bare_connection)
}

/// Treats one call as a transaction of its own.
fn isolate(context: &mut Context) {
    context.transaction = Some(Arc::new(Mutex::new(Evictions::new())));
}

#[cold]
fn isolated<T>(begin: impl FnOnce() -> T) -> T {
    let mut context = Context::current();
    isolate(&mut context);
    context.enter(begin)
}

/// [`Cache::begin`], which always misses for a `stray` transaction.
#[inline(always)]
pub fn begin<K: Key, V: Value, Q: AsKey<K> + ?Sized>(
    cache: &Cache<K, V>,
    key: &Q,
    needs_value: bool,
    stray: bool,
) -> Result<Option<V>, Miss<K, V>> {
    if stray { isolated(|| cache.begin(key, needs_value)) } else { cache.begin(key, needs_value) }
}

/// The same for a batch.
pub fn begin_many<K: Key, V: Value, Id: Key>(
    cache: &Cache<K, V>,
    keys: &Keys<K, Id>,
    stray: bool,
) -> Miss<K, V> {
    let begin = || cache.begin_many(keys.iter());
    if stray { isolated(begin) } else { begin() }
}

/// [`Cache::put`], which only invalidates for a `stray` transaction: that may yet roll back.
pub async fn put<K: Key, V: Value, E>(
    (cache, key): (Cache<K, V>, K),
    stray: bool,
    write: impl Future<Output = Result<Option<V>, E>>,
) -> Result<Option<V>, E> {
    if !stray {
        return write::put(&cache, key, write).await;
    }
    let mut evictions = Evictions::new();
    evictions.key(&cache, key);
    let output = context::with(isolate, write).await;
    evictions.send().await;
    output
}

#[cfg(test)]
mod tests {
    use super::names_a_transaction;

    #[test]
    fn only_a_drivers_transaction_counts() {
        for name in [
            "(&&mut sqlx_core::transaction::Transaction<'_, sqlx_postgres::database::Postgres>,)",
            "(&i64, &core::option::Option<&rusqlite::transaction::Savepoint<'_>>)",
            "&tokio_postgres::transaction::Transaction",
            "(&&mut sqlx_sqlite::connection::SqliteConnection,)",
            "&sea_orm::database::transaction::DatabaseTransaction",
        ] {
            assert!(names_a_transaction(name), "{name}");
        }
        for name in [
            "&bank::Transaction",
            "&&mut sqlx_core::pool::connection::PoolConnection<sqlx_sqlite::database::Sqlite>",
            "&tokio::sync::mutex::Mutex<sqlx_sqlite::connection::SqliteConnection>",
            "&bank::postgres::Transaction",
            "&sqlx_core::pool::Pool<sqlx_postgres::database::Postgres>",
            "&rusqlite::transaction::TransactionBehavior",
        ] {
            assert!(!names_a_transaction(name), "{name}");
        }
    }
}
