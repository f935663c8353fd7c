//! Comparing a feed with what the database holds.

use std::collections::BTreeSet;

use crate::feed::{Table, Watch};
use crate::pool::Session;
use crate::{Error, Feed};

/// The views that lack a trigger, or the outbox to write to. A missing table or column is an error.
pub(crate) async fn not_installed<'a>(
    feed: &'a Feed,
    session: &mut Session,
) -> Result<Vec<&'a Watch>, Error> {
    let sql = session.dialect.sql();
    let outbox = Table { schema: None, name: feed.outbox() };
    let has_outbox = !session.names(sql.columns(&outbox)).await?.is_empty();
    let mut lacking = Vec::new();
    for watch in &feed.watches {
        let obstacle = sql.obstacle(watch);
        if !session.names(obstacle.query).await?.is_empty() {
            return Err(Error::Schema(obstacle.message));
        }
        check_columns(watch, session).await?;
        let triggers = session.names(sql.working_triggers(feed, &watch.table)).await?;
        let is_there = |event| triggers.contains(&feed.object(&format!("{}_{event}", watch.id)));
        if !has_outbox || !sql.events().iter().all(is_there) {
            lacking.push(watch);
        }
    }
    Ok(lacking)
}

async fn check_columns(watch: &Watch, session: &mut Session) -> Result<(), Error> {
    let (sql, table) = (session.dialect.sql(), &watch.table);
    let listed = session.names(sql.columns(table)).await?;
    if listed.is_empty() {
        let hint = if table.name.contains('.') { " (`table_in` takes a schema)" } else { "" };
        return Err(Error::Schema(format!(
            "{table} does not exist, or this user may not see it{hint}"
        )));
    }
    let is_missing = |named: &&str| !listed.iter().any(|column| sql.is_same_column(column, named));
    match watch.view.columns().into_iter().find(is_missing) {
        Some(column) => {
            Err(Error::Schema(format!("{table} has no column {column:?}: it has {listed:?}")))
        }
        None => Ok(()),
    }
}

pub(crate) async fn require_installed(feed: &Feed, session: &mut Session) -> Result<(), Error> {
    not_installed(feed, session).await?.first().map_or(Ok(()), |watch| {
        Err(Error::Schema(format!(
            "{watch} is not installed: the outbox {} or the triggers {}_* are missing, disabled or \
             hidden from this user. Call `Feed::install`, or put `Feed::install_sql` in a migration",
            feed.outbox(),
            feed.object(&watch.id)
        )))
    })
}

/// Every view that has been installed under the feed's name, by any build.
pub(crate) async fn installed_views(
    feed: &Feed,
    session: &mut Session,
) -> Result<BTreeSet<String>, Error> {
    let objects = session.names(session.dialect.sql().view_objects().into()).await?;
    Ok(objects.iter().filter_map(|object| feed.view_of(object)).map(str::to_owned).collect())
}

/// The changes that this database will not report, and views that this build will not drain.
pub(crate) async fn warnings(feed: &Feed, session: &mut Session) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    for watch in &feed.watches {
        for caveat in session.dialect.sql().caveats(feed, watch) {
            if !warnings.contains(&caveat.message) && !session.names(caveat.query).await?.is_empty()
            {
                warnings.push(caveat.message);
            }
        }
    }
    let mut others = installed_views(feed, session).await?;
    others.retain(|view| feed.find(view).is_none());
    if !others.is_empty() {
        warnings.push(format!(
            "the views {others:?} belong to other builds, and their rows are left for those: once they are gone, call `Feed::prune`"
        ));
    }
    Ok(warnings)
}
