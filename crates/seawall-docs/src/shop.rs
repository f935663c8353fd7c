//! The names that the manual's fragments use without defining them.

pub use std::collections::HashMap;
pub use std::time::Duration;

pub use seawall::{Cache, Filter};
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
