//! Values from their text. No message quotes the text, which may be a misplaced password.

use std::str::FromStr;

pub(super) use seawall_options::Problem;
pub(super) use seawall_options::parse::{count, duration, fraction, size, switch};

const MAX_NAMESPACE_BYTES: usize = 64;

/// For a type whose own message lists the choices, and may quote the text.
pub(super) fn choice<T: FromStr<Err = String>>(text: &str) -> Result<T, Problem> {
    text.parse().map_err(|problem: String| {
        let choices = problem.rsplit_once("; use ").map(|(_, choices)| choices);
        format!("expected {}", choices.unwrap_or("one of the documented names"))
    })
}

pub(super) fn namespace(text: &str) -> Result<String, Problem> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    if text.len() > MAX_NAMESPACE_BYTES || !text.chars().all(allowed) {
        return Err(format!(
            "use 1 to {MAX_NAMESPACE_BYTES} ASCII letters, digits, `_`, `.` and `-`"
        ));
    }
    Ok(text.into())
}
