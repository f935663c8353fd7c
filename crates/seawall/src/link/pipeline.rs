//! Packs commands for one connection into one write, and hands each its answer.

use std::iter::once;

use smallvec::SmallVec;

use super::command::Command;
use super::connection::Connection;
use super::reply::{Answer, Cause, Value};
use super::wire::Batch;

/// A command, and what earlier answers asked of its next attempt.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub command: &'a Command,
    pub asking: bool,
    pub with_source: bool,
}

impl<'a> Attempt<'a> {
    pub fn first(command: &'a Command) -> Self {
        Self { command, asking: false, with_source: false }
    }

    fn is_plain_get(&self) -> bool {
        self.command.is_plain_get() && !self.asking
    }
}

pub(super) type Few<T> = SmallVec<[T; 4]>;

/// One answer per attempt, in order. With `merge_gets`, a run of GETs goes as one MGET, which
/// costs Redis less and answers a key of the wrong type with nil.
pub(super) async fn pipeline(
    connection: &Connection,
    attempts: &[Attempt<'_>],
    merge_gets: bool,
) -> Result<Few<Answer>, Cause> {
    let merges = |a: &Attempt, b: &Attempt| merge_gets && a.is_plain_get() && b.is_plain_get();
    let mut batch = Batch::default();
    let mut loaded = Few::new();
    for run in attempts.chunk_by(merges) {
        let [attempt] = run else {
            let keys = run.iter().map(|attempt| attempt.command.key());
            batch.push(once("MGET").chain(keys).map(str::as_bytes));
            continue;
        };
        if attempt.asking {
            batch.push(once("ASKING".as_bytes()));
        }
        // One EVAL loads the script for the rest of the batch.
        let script = attempt.command.script_sha();
        let with_source = attempt.with_source && !loaded.contains(&script);
        if with_source {
            loaded.push(script);
        }
        batch.push(attempt.command.words(with_source));
    }

    let mut received = connection.exchange(batch).await?;
    let mut answers = Few::with_capacity(attempts.len());
    for run in attempts.chunk_by(merges) {
        let answer = received.nth(usize::from(run[0].asking));
        match answer.ok_or("an answer is missing")? {
            answer if run.len() == 1 => answers.push(answer),
            Ok(Value::List(values)) if values.len() == run.len() => {
                answers.extend(values.into_iter().map(Ok));
            }
            Ok(_) => return Err("the answer to MGET does not match its keys".into()),
            Err(error) => answers.extend(std::iter::repeat_n(Err(error), run.len())),
        }
    }
    Ok(answers)
}
