//! The queries, and the attributes that protect them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use crate::database::Database;

#[derive(Clone, Serialize, Deserialize)]
pub struct Product {
    pub id: i64,
    pub name: String,
    pub price_cents: i64,
}

#[seawall::cached(ttl = "5m", skip(db))]
pub async fn product(db: &Database, id: i64) -> sqlx::Result<Option<Product>> {
    Ok(select(db, &[id]).await?.remove(&id))
}

/// Shares its entries with `product`, and gets only the ids that are not cached.
#[seawall::cached(batch = ids, cache = product, skip(db))]
pub async fn products(db: &Database, ids: &[i64]) -> sqlx::Result<HashMap<i64, Product>> {
    select(db, ids).await
}

#[seawall::evicts(product(id))]
pub async fn save(db: &Database, id: i64, name: &str, price_cents: i64) -> sqlx::Result<()> {
    let sql = format!(
        "INSERT INTO products (id, name, price_cents) VALUES ({}) {}",
        db.placeholders(3),
        db.or_update()
    );
    sqlx::query(AssertSqlSafe(sql)).bind(id).bind(name).bind(price_cents).execute(&db.pool).await?;
    Ok(())
}

#[seawall::evicts(product(id))]
pub async fn delete(db: &Database, id: i64) -> sqlx::Result<()> {
    let sql = format!("DELETE FROM products WHERE id = {}", db.placeholders(1));
    sqlx::query(AssertSqlSafe(sql)).bind(id).execute(&db.pool).await?;
    Ok(())
}

pub async fn select(db: &Database, ids: &[i64]) -> sqlx::Result<HashMap<i64, Product>> {
    let sql = format!(
        "SELECT id, name, price_cents FROM products WHERE id IN ({})",
        db.placeholders(ids.len())
    );
    let query = ids.iter().fold(sqlx::query_as(AssertSqlSafe(sql)), |query, id| query.bind(id));
    let rows = query.fetch_all(&db.pool).await?;
    Ok(rows
        .into_iter()
        .map(|(id, name, price_cents)| (id, Product { id, name, price_cents }))
        .collect())
}
