//! A global subscriber can be set only once, so this has a process to itself.

use std::time::Duration;

use tracing_subscriber::Registry;
use tracing_subscriber::registry::LookupSpan;

/// The names of the spans that are entered, innermost first.
fn entered() -> Vec<String> {
    let names = tracing::Span::current().with_subscriber(|(id, subscriber)| {
        let span = subscriber.downcast_ref::<Registry>()?.span(id)?;
        Some(span.scope().map(|span| span.name().to_owned()).collect())
    });
    names.flatten().unwrap_or_default()
}

#[tokio::test]
async fn a_load_runs_in_a_span_under_the_callers() {
    use tracing::Instrument;
    tracing::subscriber::set_global_default(Registry::default()).unwrap();
    let builder = seawall::Cache::<u8, Vec<String>>::builder("spans");
    let cache = builder.ttl(Duration::from_secs(60)).build().unwrap();
    let inline = cache.get(&1, || async { entered() });
    let in_background = cache.get_in_background(&2, || async { entered() });
    let both = async { [inline.await, in_background.await] };
    let seen: [Vec<String>; 2] = both.instrument(tracing::info_span!("request")).await;
    assert_eq!(seen, [["seawall.load", "request"]; 2]);
}
