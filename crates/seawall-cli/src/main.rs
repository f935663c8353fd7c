//! The `seawall` command.

mod drill;
mod exit;
mod fleet;
mod key_file;
mod output;
mod table;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::exit::Verdict;
use crate::output::Output;

/// Shows what Seawall does for a database, and helps you run it.
#[derive(Parser)]
#[command(name = "seawall", version, after_help = exit::CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Rehearse cache failures, and compare no cache, a plain cache and Seawall
    Drill(Box<drill::Args>),
    #[command(flatten)]
    Fleet(fleet::Command),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => exit::code(start(cli)),
        Err(error) => exit::usage(&error),
    }
}

fn start(cli: Cli) -> anyhow::Result<Verdict> {
    let runtime = tokio::runtime::Runtime::new()?;
    let verdict = runtime.block_on(run(cli.command, Output { json: cli.json }));
    // A blocked read or name look-up must not hold up the exit.
    runtime.shutdown_background();
    verdict
}

async fn run(command: Command, output: Output) -> anyhow::Result<Verdict> {
    match command {
        Command::Drill(args) => drill::run(*args, output).await,
        Command::Fleet(command) => fleet::run(command, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "seawall", &mut script);
            output::write(&script)?;
            Ok(Verdict::Passed)
        }
    }
}
