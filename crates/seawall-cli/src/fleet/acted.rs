//! How many nodes acted on a command.

use std::fmt;

use anyhow::Result;
use seawall::__private::operator::Answers;
use serde::Serialize;

use crate::exit::Verdict;
use crate::output::{Output, printable};

#[derive(Serialize)]
pub struct Acted {
    /// What was done, in words.
    pub action: String,
    /// Live nodes.
    pub nodes: usize,
    pub acted: usize,
    /// Live nodes that did not answer. The rest answered that it does not concern them.
    pub silent: usize,
}

impl Acted {
    pub fn new(action: String, answers: &Answers<bool>) -> Self {
        let acted = answers.said().filter(|acted| **acted).count();
        Self { action, nodes: answers.live(), acted, silent: answers.silent.len() }
    }

    pub fn verdict(&self) -> Verdict {
        if self.acted > 0 && self.silent == 0 { Verdict::Passed } else { Verdict::Failed }
    }

    pub fn report(self, output: Output) -> Result<Verdict> {
        output.result(&self)?;
        Ok(self.verdict())
    }
}

impl fmt::Display for Acted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, nodes, acted, silent } = self;
        write!(f, "{}: {acted} of {} acted", printable(action), count_of(*nodes, "node"))?;
        match (nodes, silent) {
            (0, _) => writeln!(f, ". No node is live in this namespace."),
            (_, 0) => writeln!(f, "."),
            _ => writeln!(f, ", and {silent} did not answer in time."),
        }
    }
}

/// `1 node`, `2 nodes`.
pub fn count_of(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
