//! `invalidate`, `clear`, `degrade` and `rebuild-filter`.

use std::time::Duration;

use anyhow::{Result, ensure};
use humantime::format_duration;
use seawall::Degradation;

use super::acted::Acted;
use super::{Place, Plainly, span};
use crate::exit::Verdict;
use crate::output::Output;

#[derive(clap::Args)]
#[command(
    override_usage = "seawall invalidate [OPTIONS] <CACHE> <KEY>\n       seawall invalidate [OPTIONS] --tag <TAG>"
)]
pub struct Invalidate {
    /// The cache's name, or its end: product for shop::product
    #[arg(required_unless_present = "tag")]
    cache: Option<String>,
    /// Such as 42, abc, or JSON: '[7,"en"]'
    #[arg(required_unless_present = "tag", allow_negative_numbers = true)]
    key: Option<String>,
    /// End every entry with this tag, in all caches
    #[arg(long, conflicts_with = "cache")]
    tag: Option<String>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct OfCache {
    /// The cache's name, or its end: product for shop::product
    cache: String,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Degrade {
    /// shed-optional, core-only, cache-only (no loads at all), or off to restore the fleet
    level: Degradation,
    /// How long until the fleet recovers by itself
    #[arg(long = "for", value_name = "TIME", default_value = "15m", value_parser = span)]
    span: Duration,
    #[command(flatten)]
    place: Place,
}

pub async fn invalidate(args: Invalidate, output: Output) -> Result<Verdict> {
    let Some((cache, key)) = args.cache.zip(args.key) else {
        let tag = args.tag.unwrap_or_default();
        let answers = args.place.connect().await?.invalidate_tag(&tag).await.plainly()?;
        return Acted::new(format!("Invalidated tag {tag}"), &answers).report(output);
    };
    let (operator, cache) = args.place.connect_to(&cache).await?;
    let keys = operator.keys(&cache, &key).await.plainly()?;
    let answers = operator.invalidate(&cache, &keys).await.plainly()?;
    let texts: Vec<_> = keys.texts().collect();
    Acted::new(format!("Invalidated {cache} {}", texts.join(" and ")), &answers).report(output)
}

pub async fn clear(args: OfCache, output: Output) -> Result<Verdict> {
    let (operator, cache) = args.place.connect_to(&args.cache).await?;
    let answers = operator.clear(&cache).await.plainly()?;
    Acted::new(format!("Cleared {cache}"), &answers).report(output)
}

pub async fn degrade(Degrade { level, span, place }: Degrade, output: Output) -> Result<Verdict> {
    let answers = place.connect().await?.degrade(level, span).await.plainly()?;
    let action = match level {
        Degradation::Off => "Restored the fleet".into(),
        _ => format!("Degraded the fleet to {level} for {}", format_duration(span)),
    };
    Acted::new(action, &answers).report(output)
}

pub async fn rebuild_filter(args: OfCache, output: Output) -> Result<Verdict> {
    let (operator, cache) = args.place.connect_to(&args.cache).await?;
    let answers = operator.rebuild_filter(&cache).await.plainly()?;
    let acted = Acted::new(format!("Began to rebuild the filter of {cache}"), &answers);
    ensure!(acted.acted > 0, "no node that answered has a filter for `{cache}`");
    acted.report(output)
}
