//! Describing what to follow.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use crate::pool::Session;
use crate::{Dialect, Error, Follower, Pool, View, setup};

/// Leaves room for the rest of a trigger's name in PostgreSQL's 63 bytes.
const LONGEST_NAME: usize = 24;
const VIEW_ID_DIGITS: usize = 12;

/// Which tables feed which caches.
#[derive(Clone, Debug)]
#[must_use]
pub struct Feed {
    pub(crate) name: String,
    pub(crate) watches: Vec<Watch>,
    pub(crate) poll_every: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Table {
    pub schema: Option<String>,
    pub name: String,
}

/// A view of a table. Each has triggers of its own, named after all that defines it. So installing
/// only ever adds, and builds that differ never undo each other's triggers.
#[derive(Clone, Debug)]
pub(crate) struct Watch {
    pub id: String,
    pub table: Table,
    pub view: View,
}

impl Feed {
    /// A feed with an outbox table of its own. The name has up to 24 of `a-z`, `0-9` and `_`.
    ///
    /// One node handles each change for all that use this name, so they must share a Redis and a
    /// namespace. Give each fleet its own name, and without Redis, each process.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), watches: Vec::new(), poll_every: Duration::from_millis(20) }
    }

    /// Follows a table. Names are quoted, so spell them as the database's catalogue does.
    pub fn table(self, name: &str, views: impl IntoIterator<Item = View>) -> Self {
        self.watch(&Table { schema: None, name: name.into() }, views)
    }

    /// [`table`](Self::table), in a PostgreSQL schema that need not be on the `search_path`.
    pub fn table_in(self, schema: &str, name: &str, views: impl IntoIterator<Item = View>) -> Self {
        self.watch(&Table { schema: Some(schema.into()), name: name.into() }, views)
    }

    /// How often each node looks at the outbox. Default: 20 ms.
    pub fn poll_every(mut self, pause: Duration) -> Self {
        self.poll_every = pause;
        self
    }

    /// Creates the outbox and the triggers that are missing. With none missing it only reads the
    /// catalogue, so every node may call it as it starts, and all at once.
    ///
    /// A view that gets its triggers is cleared once, as it may have missed changes.
    ///
    /// # Errors
    ///
    /// If a table, column or privilege is missing, or a long transaction keeps a table locked.
    pub async fn install(&self, pool: &impl Pool) -> Result<(), Error> {
        setup::install(self, &mut self.session(pool).await?).await
    }

    /// Checks the database, makes a first pass over the outbox, and goes on following in a Tokio task.
    ///
    /// Caches that were built without a handle use the one that is current here. Tags go where
    /// [`seawall::invalidate_tag`] would send them from here.
    ///
    /// # Errors
    ///
    /// If a table, column, trigger or privilege is missing, or a cache cannot be reached on other nodes.
    pub async fn start(&self, pool: &impl Pool) -> Result<Follower, Error> {
        Follower::start(self, pool).await
    }

    /// Removes the triggers and rows of this feed's views that only other builds have. Call it once
    /// those builds are gone.
    ///
    /// # Errors
    ///
    /// If the database refuses.
    pub async fn prune(&self, pool: &impl Pool) -> Result<(), Error> {
        setup::prune(self, &mut self.session(pool).await?).await
    }

    /// Removes all that any build has installed under this feed's name.
    ///
    /// # Errors
    ///
    /// If the database refuses.
    pub async fn uninstall(&self, pool: &impl Pool) -> Result<(), Error> {
        setup::uninstall(self, &mut self.session(pool).await?).await
    }

    /// The statements of [`install`](Self::install), for a migration. They can be run twice. Join them
    /// with `";\n"`, or with your `DELIMITER` for the `mysql` client.
    ///
    /// # Errors
    ///
    /// If the feed's description cannot work.
    pub fn install_sql(&self, dialect: Dialect) -> Result<Vec<String>, Error> {
        self.validate(dialect)?;
        Ok(dialect.install(self, &self.watches))
    }

    /// The statements that undo [`install_sql`](Self::install_sql). They know only this build's views.
    ///
    /// # Errors
    ///
    /// If the feed's description cannot work.
    pub fn uninstall_sql(&self, dialect: Dialect) -> Result<Vec<String>, Error> {
        self.validate(dialect)?;
        Ok(dialect.uninstall(self, self.watches.iter().map(|watch| &watch.id)))
    }

    fn watch(mut self, table: &Table, views: impl IntoIterator<Item = View>) -> Self {
        self.watches.extend(views.into_iter().map(|view| Watch::new(table.clone(), view)));
        self
    }

    pub(crate) async fn session(&self, pool: &impl Pool) -> Result<Session, Error> {
        let session = Session::open(pool).await?;
        self.validate(session.dialect)?;
        Ok(session)
    }

    fn validate(&self, dialect: Dialect) -> Result<(), Error> {
        let name = &self.name;
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
            return Err(Error::Feed(format!(
                "its name must have 1 to {LONGEST_NAME} of a-z, 0-9 and _"
            )));
        }
        if self.poll_every.is_zero() {
            return Err(Error::Feed("`poll_every` must be more than zero".into()));
        }
        if self.watches.is_empty() {
            return Err(Error::Feed("it has no views".into()));
        }
        let mut ids = HashSet::new();
        self.watches.iter().try_for_each(|watch| {
            let checked = if ids.insert(&watch.id) {
                watch.validate(dialect)
            } else {
                Err("it is there twice".into())
            };
            checked.map_err(|problem| Error::Feed(format!("{watch}: {problem}")))
        })
    }

    pub(crate) fn outbox(&self) -> String {
        self.object("outbox")
    }

    /// The name of something in the database. The version is that of the outbox and its triggers.
    pub(crate) fn object(&self, name: &str) -> String {
        format!("seawall_{}_v1_{name}", self.name)
    }

    /// The view that a trigger or function of this feed belongs to.
    pub(crate) fn view_of<'a>(&self, object: &'a str) -> Option<&'a str> {
        let rest = object.strip_prefix(&self.object(""))?;
        let (id, event) = rest.split_once('_').unwrap_or((rest, ""));
        let is_id = id.len() == VIEW_ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_id && !event.contains('_')).then_some(id)
    }

    pub(crate) fn find(&self, id: &str) -> Option<&Watch> {
        self.watches.iter().find(|watch| watch.id == id)
    }
}

impl Watch {
    fn new(table: Table, view: View) -> Self {
        let watched =
            view.depends_on.as_ref().map_or("\u{1}".into(), |_| view.columns().join("\0"));
        let schema = table.schema.as_deref().unwrap_or_default();
        let definition =
            [schema, &table.name, &view.key.join("\0"), &watched, &view.label].join("\n");
        let id = format!("{:016x}", xxh3_64(definition.as_bytes()))[..VIEW_ID_DIGITS].to_owned();
        Self { id, table, view }
    }

    fn validate(&self, dialect: Dialect) -> Result<(), String> {
        let Self { table, view, .. } = self;
        if table.schema.is_some() && dialect != Dialect::Postgres {
            return Err(
                "only PostgreSQL has `table_in`: connect to the table's own database".into()
            );
        }
        // What a backslash means depends on the session, and `$seawall` could end a function's body.
        let is_unfit = |name: &&str| {
            name.is_empty()
                || name.contains("$seawall")
                || name.contains(|c: char| c == '\\' || c.is_control())
        };
        let mut names =
            view.columns().into_iter().chain([&*table.name]).chain(table.schema.as_deref());
        match names.find(is_unfit) {
            Some(name) => Err(format!(
                "the name {name:?} is empty, or has a backslash, a control character or `$seawall`"
            )),
            None => view.target.check(&view.key),
        }
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("table ")?;
        self.schema.iter().try_for_each(|schema| write!(f, "{schema:?}."))?;
        write!(f, "{:?}", self.name)
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the view of {} as {}", self.table, self.view.label)
    }
}
