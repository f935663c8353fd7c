//! Results go to standard output, as text or JSON. Notes and progress go to standard error.
//! Colour and progress bars appear only on a terminal.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// A command's whole result, in the form that was asked for.
    pub fn result(self, result: &(impl Serialize + Display)) -> anyhow::Result<()> {
        self.text(result)?;
        self.data(result)
    }

    /// Part of a result, unless JSON was asked for.
    pub fn text(self, text: impl Display) -> anyhow::Result<()> {
        if self.json { Ok(()) } else { write(text.to_string().as_bytes()) }
    }

    /// A result, if JSON was asked for.
    pub fn data(self, data: &impl Serialize) -> anyhow::Result<()> {
        if !self.json {
            return Ok(());
        }
        let mut json = String::new();
        for c in serde_json::to_string_pretty(data)?.chars() {
            // JSON's own escapes leave these, which can only be inside a string.
            if c != '\n' && steers_a_terminal(c) {
                json += &format!("\\u{:04x}", u32::from(c));
            } else {
                json.push(c);
            }
        }
        write((json + "\n").as_bytes())
    }
}

/// A reader that has left is no error: the command still tidies up and gives its exit code.
pub fn write(bytes: &[u8]) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn write_stderr(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A remark that is no part of the result.
pub fn note(text: impl Display) {
    write_stderr(&format!("note: {}\n", printable(&text.to_string())));
}

/// A bar that clears itself when dropped. It is a spinner until it is given a length.
pub fn progress(message: impl Into<String>, length: Option<u64>) -> ProgressBar {
    let template = match length {
        Some(_) => "{spinner} {msg} [{bar:30}] {percent}%",
        None => "{spinner} {msg}",
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style.progress_chars("=> ")).with_message(message.into());
    bar.enable_steady_tick(Duration::from_millis(100));
    bar.with_finish(ProgressFinish::AndClear)
}

/// Spells out whatever a terminal would obey, or that would reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if steers_a_terminal(c) {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Blanks the login and the options of each URL in `text`: either can hold a password.
pub fn hide_passwords(text: &str) -> String {
    let hide = |line: &str| {
        let Some((before, url)) = line.split_once("://") else { return line.to_owned() };
        // A password may hold any character, so the login runs to the line's last `@`.
        let (login, rest) = match url.rsplit_once('@') {
            Some((login, _)) if login.contains('?') => ("***", ""),
            Some((login, rest)) if !login.starts_with(' ') => ("***@", rest),
            _ => ("", url),
        };
        let end = rest.find(char::is_whitespace).unwrap_or(rest.len());
        match rest[..end].split_once('?') {
            Some((place, _)) => format!("{before}://{login}{place}?***{}", &rest[end..]),
            None => format!("{before}://{login}{rest}"),
        }
    };
    text.split('\n').map(hide).collect::<Vec<_>>().join("\n")
}

/// `12,345`.
pub fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

/// A latency in milliseconds, with as many decimals as matter.
pub fn millis(ms: f64) -> String {
    match ms {
        ..0.995 => format!("{ms:.2} ms"),
        ..9.95 => format!("{ms:.1} ms"),
        _ => format!("{} ms", count(ms.round() as u64)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_wherever_a_url_has_them() {
        for (text, shown) in [
            ("bad 'redis://:s3 c@ret@host:1' here", "bad 'redis://***@host:1' here"),
            ("postgres://host/db?password=secret failed", "postgres://host/db?*** failed"),
            ("postgres://host/db?password=se@cret", "postgres://***"),
            ("start with redis:// or rediss://", "start with redis:// or rediss://"),
        ] {
            assert_eq!(hide_passwords(text), shown);
        }
    }

    #[test]
    fn escape_codes_become_text() {
        assert_eq!(printable("é\x1b[2J\u{9b}\u{202e}\n\"<"), r#"é\u{1b}[2J\u{9b}\u{202e}\n"<"#);
    }
}
