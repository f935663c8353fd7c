//! The HTTP interface.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;

use crate::database::Database;
use crate::products;

pub fn router(
    db: Database,
    ready: Arc<AtomicBool>,
    metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
) -> Router {
    let health = move || {
        if ready.load(Ordering::Relaxed) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    Router::new()
        .route("/products", get(many))
        .route("/products/{id}", get(one).put(save).delete(delete))
        .route("/healthz", get(move || std::future::ready(health())))
        .route("/metrics", get(move || std::future::ready(metrics())))
        .with_state(db)
}

/// The cache refused the load, or the database failed.
struct Unavailable;

impl From<sqlx::Error> for Unavailable {
    fn from(error: sqlx::Error) -> Self {
        tracing::debug!(%error, "a request failed");
        Self
    }
}

impl IntoResponse for Unavailable {
    fn into_response(self) -> Response {
        StatusCode::SERVICE_UNAVAILABLE.into_response()
    }
}

async fn one(State(db): State<Database>, Path(id): Path<i64>) -> Result<Response, Unavailable> {
    Ok(products::product(&db, id).await?.map(Json).ok_or(StatusCode::NOT_FOUND).into_response())
}

#[derive(Deserialize)]
struct Ids {
    ids: String,
}

async fn many(
    State(db): State<Database>,
    Query(Ids { ids }): Query<Ids>,
) -> Result<Response, Unavailable> {
    let Ok(ids) =
        ids.split_terminator(',').map(|id| id.trim().parse()).collect::<Result<Vec<i64>, _>>()
    else {
        return Ok(
            (StatusCode::BAD_REQUEST, "`ids` is a list of integers, such as 3,1,2").into_response()
        );
    };
    let found = products::products(&db, &ids).await?;
    Ok(Json(ids.iter().map(|id| found.get(id)).collect::<Vec<_>>()).into_response())
}

#[derive(Deserialize)]
struct Details {
    name: String,
    price_cents: i64,
}

async fn save(
    State(db): State<Database>,
    Path(id): Path<i64>,
    Json(details): Json<Details>,
) -> Result<StatusCode, Unavailable> {
    products::save(&db, id, &details.name, details.price_cents).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn delete(
    State(db): State<Database>,
    Path(id): Path<i64>,
) -> Result<StatusCode, Unavailable> {
    products::delete(&db, id).await?;
    Ok(StatusCode::NO_CONTENT)
}
