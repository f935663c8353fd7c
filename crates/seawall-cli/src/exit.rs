//! How a command ends: its exit code, its last words, and being told to stop.

use std::process::ExitCode;

use console::style;

use crate::output::{self, hide_passwords, printable};

pub const CODES: &str =
    "Exit codes: 0 done; 1 a check or threshold failed; 2 the command could not do its work.";

const TROUBLE: u8 = 2;

/// What a command that did its work found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
}

pub fn code(result: anyhow::Result<Verdict>) -> ExitCode {
    match result {
        Ok(Verdict::Passed) => ExitCode::SUCCESS,
        Ok(Verdict::Failed) => ExitCode::FAILURE,
        Err(error) => {
            let label = style("error:").for_stderr().red().bold();
            output::write_stderr(&format!("{label} {}\n", describe(&error)));
            TROUBLE.into()
        }
    }
}

/// The error and its causes on one line, safe for a terminal.
pub fn describe(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        // Some errors quote their own cause.
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    printable(&hide_passwords(&text))
}

/// Help, the version, or a mistake on the command line, which may quote a misplaced URL.
pub fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        _ = error.print();
        return ExitCode::SUCCESS;
    }
    for line in hide_passwords(&error.to_string()).lines() {
        output::write_stderr(&format!("{}\n", printable(line)));
    }
    TROUBLE.into()
}

/// Ends at Ctrl-C, or when the system asks the process to stop. Once this has been polled, those
/// signals no longer end the process, so the caller can tidy up.
pub async fn interrupted() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            result = tokio::signal::ctrl_c() => result,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
