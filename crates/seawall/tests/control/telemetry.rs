//! The snapshot and the `metrics` facade.

use std::io;

use metrics_exporter_prometheus::PrometheusBuilder;
use seawall::Cache;
use seawall_testkit::{Redis, eventually};

use crate::support::*;

#[tokio::test]
async fn a_scrape_has_the_snapshot_s_figures_and_no_key() {
    let scrapes = PrometheusBuilder::new().install_recorder().unwrap();
    let redis = Redis::start();
    let handle = connect(patient(&redis.url()).namespace("scraped")).await;
    let cache = Cache::<String, String>::builder("a\"b").handle(&handle).ttl(LONG).build().unwrap();
    let get =
        async |key: &str, row: io::Result<Option<String>>| cache.get(key, || async { row }).await;
    for _ in 0..3 {
        get("secret", Ok(Some("x".repeat(100)))).await.unwrap();
        get("missing", Ok(None)).await.unwrap();
    }
    for _ in 0..5 {
        get("down", Err(io::ErrorKind::ConnectionRefused.into())).await.unwrap_err();
    }

    let (stats, status) = (cache.stats(), handle.status());
    assert_eq!((stats.local_hits, stats.absent, stats.load_micros.count), (4, 3, 7));
    assert_eq!((stats.value_bytes.count, stats.value_bytes.p50), (1, 102));
    assert!(status.sources["default"].breaker_open && status.log_lag.is_some());

    handle.publish_metrics();
    let text = scrapes.render();
    let labels = r#"fleet="scraped",cache="a\"b""#;
    for line in [
        format!("seawall_hits_total{{{labels},tier=\"local\"}} 4"),
        format!("seawall_absent_total{{{labels}}} 3"),
        format!("seawall_failed_loads_total{{{labels}}} 5"),
        format!("seawall_load_duration_seconds_count{{{labels}}} 7"),
        format!("seawall_value_size_bytes_sum{{{labels}}} 102"),
        r#"seawall_source_breaker_open{fleet="scraped",source="default"} 1"#.into(),
        r#"seawall_redis_breaker_open{fleet="scraped"} 0"#.into(),
        r#"seawall_nodes{fleet="scraped"} 1"#.into(),
    ] {
        assert!(text.lines().any(|it| it == line), "{line} is not in\n{text}");
    }
    assert!(!text.contains("secret"));

    redis.kill();
    cache.invalidate("secret").await;
    let pending = r#"seawall_pending_invalidations{fleet="scraped"} 1"#;
    eventually("housekeeping publishes too", async || scrapes.render().contains(pending)).await;
}
