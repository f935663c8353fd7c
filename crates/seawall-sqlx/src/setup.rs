//! Putting the outbox and the triggers in, and taking them out.

use std::time::Duration;

use crate::error::failed_to;
use crate::outbox::Outbox;
use crate::pool::Session;
use crate::{Error, Feed, inspect};

const ATTEMPTS: u32 = 8;

/// SQLSTATEs, and SQLite's own codes, for a lock that was not free and for what another node
/// created in the same instant. MySQL files its lock timeout under the catch-all `HY000`.
const WORTH_A_RETRY: [&str; 11] =
    ["23505", "40001", "40P01", "42710", "42P07", "55P03", "HY000", "XX000", "5", "6", "517"];

pub(crate) async fn install(feed: &Feed, session: &mut Session) -> Result<(), Error> {
    let mut lacking = inspect::not_installed(feed, session).await?;
    // One at a time: holding locks on several tables could deadlock with a writer.
    while let Some(watch) = lacking.pop() {
        let statements = session.dialect.install(feed, [watch]);
        apply(session, &statements).await.map_err(failed_to(format!("install {watch}")))?;
    }
    Ok(())
}

pub(crate) async fn prune(feed: &Feed, session: &mut Session) -> Result<(), Error> {
    drop_views(feed, session, |view| feed.find(view).is_none()).await?;
    Outbox::new(feed.clone(), session.dialect).delete_unknown_views(session).await
}

pub(crate) async fn uninstall(feed: &Feed, session: &mut Session) -> Result<(), Error> {
    drop_views(feed, session, |_| true).await?;
    let statements = session.dialect.sql().drop_outbox(feed);
    apply(session, &statements).await.map_err(failed_to(format!("drop {}", feed.outbox())))
}

async fn drop_views(
    feed: &Feed,
    session: &mut Session,
    is_unwanted: impl Fn(&str) -> bool,
) -> Result<(), Error> {
    let mut views = inspect::installed_views(feed, session).await?;
    views.retain(|view| is_unwanted(view));
    for view in views {
        let statements = session.dialect.sql().drop_triggers(feed, &view);
        let action = format!("drop the triggers {}_*", feed.object(&view));
        apply(session, &statements).await.map_err(failed_to(action))?;
    }
    Ok(())
}

async fn apply(session: &mut Session, statements: &[String]) -> sqlx::Result<()> {
    let sql = session.dialect.sql();
    let script = sql.briefly(&statements.join(";\n"));
    let mut attempt = 1;
    loop {
        let result = session.send(script.clone()).await;
        let restored = match sql.restore_session() {
            Some(restore) => session.send(restore.into()).await.map(drop),
            None => Ok(()),
        };
        match result {
            Err(sqlx::Error::Database(error))
                if attempt < ATTEMPTS
                    && error.code().is_some_and(|code| WORTH_A_RETRY.contains(&&*code)) => {}
            result => return result.and(restored),
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(20..100)) * attempt).await;
        attempt += 1;
    }
}
