//! `warm`.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use seawall::__private::operator::{Operator, Warming};
use seawall::Progress;
use serde::Serialize;

use super::acted::Acted;
use super::{Place, Plainly};
use crate::exit::Verdict;
use crate::key_file::{Key, KeyFile};
use crate::output::{self, Output, count};

/// Of the keys in one order.
const MOST_BYTES: usize = 120 << 10;

#[derive(clap::Args)]
#[command(after_help = "The application must keep a `Warmer` for the cache. Ctrl-C stops the \
    command, and the node goes on with what it has been given.")]
pub struct Args {
    /// The cache's name, or its end: product for shop::product
    cache: String,
    /// Warm these keys, one a line, in place of the warmer's own; - is standard input
    #[arg(long, value_name = "FILE")]
    keys: Option<PathBuf>,
    #[command(flatten)]
    place: Place,
}

#[derive(Serialize)]
struct Warmed {
    #[serde(flatten)]
    acted: Acted,
    keys: u64,
    loaded: u64,
}

struct Run {
    operator: Operator,
    cache: String,
    bar: ProgressBar,
    total: Warmed,
    workers: std::collections::BTreeSet<String>,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let bar = output::progress("Warming", None);
    let file = args.keys.as_ref().map(|path| KeyFile::open(path, &bar)).transpose()?;
    let (operator, cache) = args.place.connect_to(&args.cache).await?;
    let acted = Acted { action: format!("Warmed {cache}"), nodes: 0, acted: 0, silent: 0 };
    let total = Warmed { acted, keys: 0, loaded: 0 };
    let mut run = Run { operator, cache, bar, total, workers: Default::default() };
    match file.zip(args.keys) {
        Some((file, path)) => run.warm_file(file, &path.display().to_string()).await?,
        None => run.warm(None).await?,
    }
    run.bar.finish_and_clear();
    output.result(&run.total)?;
    // One node does the work, so the silence of others is no failure.
    Ok(Verdict::Passed)
}

impl Run {
    async fn warm_file(&mut self, mut file: KeyFile, name: &str) -> Result<()> {
        loop {
            let (mut keys, mut bytes) = (Vec::new(), 0);
            while bytes < MOST_BYTES
                && let Some(key) = file.next().transpose()?
            {
                bytes += key.text.len() + 8;
                keys.push(key);
            }
            if keys.is_empty() {
                return Ok(());
            }
            self.warm(Some((&keys, name))).await?;
        }
    }

    async fn warm(&mut self, from_file: Option<(&[Key], &str)>) -> Result<()> {
        let Self { operator, cache, bar, total, workers } = self;
        let texts: Option<Vec<_>> =
            from_file.map(|(keys, _)| keys.iter().map(|key| &*key.text).collect());
        let show = |progress: Progress| {
            let shed = if progress.retries > 0 { ", giving way to other loads" } else { "" };
            bar.set_message(format!("Warming: {} keys{shed}", count(total.keys + progress.keys)));
        };
        let answers = operator.warm(cache, texts.as_deref(), show).await.plainly()?;
        let mut keys = None;
        for (id, answer) in &answers.heard {
            let node = &answer.node;
            match &answer.says {
                Warming::NoWarmer | Warming::StandingBy => {}
                Warming::Done(progress) => {
                    keys = keys.max(Some(progress.keys));
                    total.loaded += progress.loaded;
                    workers.insert(id.clone());
                }
                Warming::Running(_) => bail!("{node} left the fleet during the warm-up"),
                Warming::Failed(error) => bail!("the warm-up failed on {node}: {error}"),
                Warming::NotAKey(at) => {
                    match from_file.and_then(|(keys, file)| Some((keys.get(*at)?, file))) {
                        Some((Key { line, text }, file)) => {
                            bail!("{file}, line {line}: `{text}` is not a key of `{cache}`")
                        }
                        None => bail!("{node} could not read a key"),
                    }
                }
            }
        }
        total.keys += match keys {
            Some(keys) => keys,
            None if answers.silent.is_empty()
                && answers.said().all(|said| *said == Warming::NoWarmer) =>
            {
                bail!(
                    "no live node has a warmer for `{cache}`: the application must keep the result of `Cache::warmer`"
                )
            }
            None => bail!("no node was seen to finish the warm-up"),
        };
        let acted = &mut total.acted;
        (acted.nodes, acted.acted, acted.silent) =
            (answers.live(), workers.len(), answers.silent.len());
        Ok(())
    }
}

impl fmt::Display for Warmed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (keys, loaded) = (count(self.keys), count(self.loaded));
        writeln!(f, "{}{keys} keys, of which {loaded} had to be loaded.", self.acted)
    }
}
