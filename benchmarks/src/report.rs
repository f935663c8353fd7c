//! Timing, and the table.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use seawall::{Config, Seawall};

pub const HOUR: Duration = Duration::from_secs(3_600);

pub fn table(title: &str, columns: &[&str]) {
    println!(
        "\n### {title}\n\n| {} |\n|---|{}",
        columns.join(" | "),
        "--:|".repeat(columns.len() - 1)
    );
}

pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// A label, Seawall's cost, the peer's, and how many times cheaper Seawall is.
pub fn versus(label: impl ToString, ours: f64, theirs: f64) {
    row([label.to_string(), number(ours), number(theirs), times(theirs / ours)]);
}

pub fn number(value: f64) -> String {
    format!("{value:.*}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}

pub fn times(ratio: f64) -> String {
    format!("{ratio:.2}x")
}

pub fn percentile(samples: &mut [f64], share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

/// Measures the contenders in turn, several times over, and returns each one's median.
pub fn medians(rounds: usize, contenders: &mut [&mut dyn FnMut() -> f64]) -> Vec<f64> {
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..rounds {
        contenders
            .iter_mut()
            .zip(&mut samples)
            .for_each(|(measure, samples)| samples.push(measure()));
    }
    samples.iter_mut().map(|samples| percentile(samples, 0.5)).collect()
}

/// Nanoseconds for each item, when every thread works through its own share.
pub fn nanos_each<T: Sync>(items: &[T], threads: usize, work: impl Fn(&[T]) + Sync) -> f64 {
    let start = Barrier::new(threads);
    let time = |share: &[T]| {
        start.wait();
        let began = Instant::now();
        work(share);
        began.elapsed().as_nanos() as f64 / share.len() as f64
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(items.len().div_ceil(threads))
            .map(|share| scope.spawn(|| time(share)))
            .collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).fold(0.0, f64::max)
    })
}

/// Microseconds of wall time for each call, with `callers` tasks calling for about `span`. `call`
/// gets the caller's number.
pub async fn micros_each<F>(
    callers: u64,
    span: Duration,
    call: impl Fn(u64) -> F + Clone + Send + 'static,
) -> f64
where
    F: Future<Output = ()> + Send,
{
    let began = Instant::now();
    let spawn = |caller| {
        let call = call.clone();
        tokio::spawn(async move {
            let mut count = 0;
            while began.elapsed() < span {
                call(caller).await;
                count += 1;
            }
            count
        })
    };
    let calls: u64 = futures_util::future::try_join_all((0..callers).map(spawn))
        .await
        .unwrap()
        .into_iter()
        .sum();
    began.elapsed().as_secs_f64() * 1e6 / calls as f64
}

pub fn config(redis_url: Option<&str>) -> Config {
    let config = Config::new().ignore_env();
    match redis_url {
        Some(url) => config.redis_url(url),
        None => config,
    }
}

pub fn node(config: Config) -> Seawall {
    let handle = Seawall::new(config).unwrap();
    assert!(seawall::block_on(handle.connected()));
    handle
}
