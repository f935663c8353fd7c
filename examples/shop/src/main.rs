//! A small product service. Start with `products.rs`: its attributes are all that caching needs.

mod database;
mod extras;
mod products;
mod routes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::Parser;
use humantime::Duration;
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::net::TcpSocket;
use tokio::signal::unix::{SignalKind, signal};

use crate::database::Database;
use crate::extras::Extras;

/// A product service, protected by Seawall.
#[derive(Parser)]
struct Flags {
    /// Where to serve HTTP
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// SQLite, PostgreSQL or MySQL [default: a temporary SQLite file]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The Redis that the fleet shares [default: none]
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
    /// How old a product may be
    #[arg(long, value_name = "D", default_value = "5m")]
    ttl: Duration,
    /// How much longer it may be served while it is refreshed or the database is down
    #[arg(long, value_name = "D", default_value = "0s")]
    stale: Duration,
    #[command(flatten)]
    extras: Extras,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let flags = Flags::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let prometheus = PrometheusBuilder::new().install_recorder()?;

    let mut config = seawall::Config::new()
        .set("caches.product.ttl", flags.ttl)
        .set("caches.product.stale", flags.stale);
    if let Some(url) = flags.redis {
        config = config.redis_url(url);
    }
    let seawall = seawall::install(config)?;

    let folder = tempfile::tempdir()?;
    let temporary = format!("sqlite://{}/shop.db?mode=rwc", folder.path().display());
    let db = Database::open(&flags.database.unwrap_or(temporary)).await?;
    seawall.connected().await;

    let (ready, node) = (Arc::new(AtomicBool::new(false)), seawall.clone());
    let router = routes::router(db.clone(), ready.clone(), move || {
        node.publish_metrics();
        prometheus.render()
    });
    let socket = if flags.listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(flags.listen)?;
    // The default backlog of 128 would drop part of a burst before the cache saw it.
    let server = axum::serve(socket.listen(4_096)?, router);
    tracing::info!("listening on http://{}", server.local_addr()?);

    let mut terminate = signal(SignalKind::terminate())?;
    let get_ready = async {
        let _running = flags.extras.start(&db).await?;
        ready.store(true, Ordering::Relaxed);
        std::future::pending::<anyhow::Result<()>>().await
    };
    tokio::select! {
        served = server => served?,
        failed = get_ready => failed?,
        _ = tokio::signal::ctrl_c() => {}
        _ = terminate.recv() => {}
    }
    seawall.flush().await;
    Ok(())
}
