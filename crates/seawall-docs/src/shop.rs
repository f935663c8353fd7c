//! The names that the manual's fragments use without defining them.

use std::borrow::Borrow;

pub use std::collections::HashMap;
pub use std::time::Duration;

pub use seawall::{Cache, Config, Filter};
pub use sqlx::PgPool;

/// A row of `products`.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Product {
    /// Its name.
    pub name: String,
}

/// Reads a product, with no cache.
pub async fn load_product(db: &PgPool, id: i64) -> sqlx::Result<Option<Product>> {
    let name = sqlx::query_scalar("SELECT name FROM products WHERE id = $1").bind(id);
    Ok(name.fetch_optional(db).await?.map(|name| Product { name }))
}

/// Stands for a web handler.
pub async fn handle(_request: ()) {}

/// A product.
#[seawall::cached(ttl = "5m", skip(db))]
pub async fn product(db: &PgPool, id: i64) -> sqlx::Result<Option<Product>> {
    load_product(db, id).await
}

/// A product's name.
#[seawall::cached(ttl = "5m", skip(db))]
pub async fn summary(db: &PgPool, id: i64) -> sqlx::Result<Option<String>> {
    Ok(load_product(db, id).await?.map(|product| product.name))
}

/// Reads products, with no cache.
pub async fn load_products(
    db: impl Borrow<PgPool>,
    ids: Vec<i64>,
) -> sqlx::Result<Vec<(i64, Product)>> {
    let query = sqlx::query_as("SELECT id, name FROM products WHERE id = ANY($1)").bind(ids);
    let rows = query.fetch_all(db.borrow()).await?;
    Ok(rows.into_iter().map(|(id, name)| (id, Product { name })).collect())
}

/// Where the shop sells.
#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Region {
    /// Europe.
    Eu,
    /// The United States.
    Us,
}

/// Reads the regions' settings, with no cache.
pub async fn load_settings(
    db: PgPool,
    regions: Vec<Region>,
) -> sqlx::Result<Vec<(Region, String)>> {
    let mut rows = Vec::new();
    for region in regions {
        rows.push((region, seawall::uncached(settings(&db, region)).await?));
    }
    Ok(rows)
}

/// A region's settings.
#[seawall::cached(ttl = "5m", skip(db))]
pub async fn settings(db: &PgPool, region: Region) -> sqlx::Result<String> {
    let query = sqlx::query_scalar("SELECT settings FROM regions WHERE id = $1");
    query.bind(region as i32).fetch_one(db).await
}
