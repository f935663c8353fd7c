//! Copies a node's figures to the `metrics` recorder. Reads never touch the recorder.

use metrics::{Label, counter, gauge, histogram};

use super::{SourceStatus, Status};
use crate::Stats;
use crate::node::Node;

pub(crate) fn publish(node: &Node) {
    if node.control.is_retired() {
        return;
    }
    let fleet = Label::new("fleet", node.settings.namespace.clone());
    for (name, member) in node.members() {
        let labels = vec![fleet.clone(), Label::new("cache", name)];
        publish_cache(&member.stats(), &labels);
        let counters = member.counters();
        let seconds = histogram!(description: "How long loaders ran", "seawall_load_duration_seconds", labels.clone());
        counters.load_micros.drain(|micros, count| seconds.record_many(micros / 1e6, count));
        let sizes =
            histogram!(description: "Sizes of loaded values", "seawall_value_size_bytes", labels);
        counters.value_bytes.drain(|bytes, count| sizes.record_many(bytes, count));
    }
    let status = node.status();
    for (name, source) in &status.sources {
        publish_source(source, &[fleet.clone(), Label::new("source", name.clone())]);
    }
    publish_node(&status, &[fleet]);
}

fn count(name: &'static str, help: &'static str, labels: &[Label], total: u64) {
    metrics::describe_counter!(name, help);
    counter!(name, labels.to_vec()).absolute(total);
}

fn measure(name: &'static str, help: &'static str, labels: &[Label], value: f64) {
    metrics::describe_gauge!(name, help);
    gauge!(name, labels.to_vec()).set(value);
}

fn publish_cache(stats: &Stats, labels: &[Label]) {
    for (tier, hits) in [("local", stats.local_hits), ("redis", stats.redis_hits)] {
        let labels = [labels, &[Label::new("tier", tier)]].concat();
        count("seawall_hits_total", "Valid answers from a tier", &labels, hits);
    }
    for (name, help, total) in [
        ("seawall_misses_total", "Answers from a load", stats.misses),
        ("seawall_absent_total", "Answers that a key does not exist", stats.absent),
        ("seawall_filtered_total", "Absent answers on the filter's word", stats.filtered),
        ("seawall_stale_total", "Answers past ttl", stats.stale),
        ("seawall_unconfirmed_total", "Answers given while cut off", stats.unconfirmed),
        ("seawall_loads_total", "Times that a loader ran", stats.loads),
        ("seawall_failed_loads_total", "Loads that returned an error", stats.failed_loads),
        ("seawall_shed_total", "Loads that were refused", stats.shed),
        ("seawall_over_budget_total", "Loads refused for a caller's misses", stats.over_budget),
        ("seawall_filter_scans_total", "Scans of the filter's keys", stats.filter_scans),
        ("seawall_filter_mistakes_total", "Rows that the filter lacked", stats.filter_mistakes),
        ("seawall_timeouts_total", "Calls that reached timeout", stats.timeouts),
        ("seawall_waits_total", "Waits for another caller's load", stats.waits),
        ("seawall_evictions_total", "Entries pushed out by the bounds", stats.evictions),
        ("seawall_unstorable_total", "Keys and values that cannot be cached", stats.unstorable),
        ("seawall_unreadable_total", "Records in Redis that were of no use", stats.unreadable),
    ] {
        count(name, help, labels, total);
    }
    for (name, help, value) in [
        ("seawall_entries", "Values held, apart from pinned ones", stats.entries),
        ("seawall_absent_entries", "Absent entries held", stats.absent_entries),
        ("seawall_pinned_keys", "Keys that are pinned", stats.pinned),
        ("seawall_filter_active", "1 while a filter is in use", stats.filter_active.into()),
        ("seawall_filter_keys", "Keys in the filter", stats.filter_keys),
        ("seawall_filter_bytes", "The filter's size", stats.filter_bytes),
        ("seawall_held_bytes", "The weight of the values held", stats.bytes),
    ] {
        measure(name, help, labels, value as f64);
    }
}

fn publish_source(source: &SourceStatus, labels: &[Label]) {
    for (name, help, value) in [
        ("seawall_source_running", "Loads under way", source.running.into()),
        ("seawall_source_queued", "Loads that wait their turn", source.queued as f64),
        ("seawall_source_ceiling", "The most loads at once", source.ceiling.into()),
        ("seawall_source_breaker_open", "1 while open", source.breaker_open.into()),
    ] {
        measure(name, help, labels, value);
    }
}

fn publish_node(status: &Status, labels: &[Label]) {
    let level = f64::from(status.degradation as u8);
    measure("seawall_degradation_level", "From 0 (off) to 3 (cache-only)", labels, level);
    let Some(is_up) = status.redis_up else { return };
    let lag = status.log_lag.map_or(f64::INFINITY, |lag| lag.as_secs_f64());
    let pending = status.pending_invalidations as f64;
    for (name, help, value) in [
        ("seawall_redis_breaker_open", "1 while any shard is out of reach", (!is_up).into()),
        ("seawall_log_lag_seconds", "Time since the node was known to be current", lag),
        ("seawall_pending_invalidations", "Invalidations that Redis has not had", pending),
        ("seawall_nodes", "Live nodes in the fleet", status.nodes.into()),
    ] {
        measure(name, help, labels, value);
    }
}
