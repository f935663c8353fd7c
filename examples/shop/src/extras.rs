//! The defences that need to know about the table: following it, filtering and warming up.

use futures_util::stream::{self, BoxStream};
use seawall::{Filter, Warmer};
use seawall_sqlx::{Feed, Follower, View};

use crate::database::Database;
use crate::products::{product_cache, select};

#[derive(clap::Args)]
pub struct Extras {
    /// Guard against absent ids
    #[arg(long)]
    filter: Option<FilterKind>,
    /// Follow changes that others make to the table
    #[arg(long)]
    follow: bool,
    /// Load ids 1 to N before reporting healthy
    #[arg(long, value_name = "N", default_value_t = 0)]
    warm: u32,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FilterKind {
    Bloom,
    Cuckoo,
}

impl Extras {
    /// The follower runs, and `seawall warm` works, until the result is dropped.
    pub async fn start(
        self,
        db: &Database,
    ) -> anyhow::Result<(Option<Follower>, Warmer<sqlx::Error>)> {
        let mut follower = None;
        if self.follow {
            let feed = Feed::new("shop").table("products", [View::key(product_cache(), ["id"])]);
            feed.install(&db.pool).await?;
            follower = Some(feed.start(&db.pool).await?);
        }

        match self.filter {
            Some(FilterKind::Bloom) => {
                product_cache().filter(Filter::bloom(db.clone(), all_ids)).await?
            }
            Some(FilterKind::Cuckoo) => {
                product_cache().filter(Filter::cuckoo(db.clone(), all_ids)).await?
            }
            None => {}
        }

        let (db, ids) = (db.clone(), move || stream::iter((1..=self.warm.into()).map(Ok)));
        let warmer = product_cache().warmer(ids, move |ids| {
            let db = db.clone();
            async move { select(&db, &ids).await }
        });
        warmer.run().await?;
        Ok((follower, warmer))
    }
}

fn all_ids(db: &Database) -> BoxStream<'_, sqlx::Result<i64>> {
    sqlx::query_scalar("SELECT id FROM products").fetch(&db.pool)
}
