//! The grammar and ranges of Seawall's options, shared by its configuration and its attributes.
//! Use the `seawall` crate: this one has no stable API.
//!
//! No message quotes a value, which may be a misplaced password.

pub mod check;
pub mod parse;

/// What is wrong with a setting.
pub type Problem = String;

const MAX_COMPARED_CHARS: usize = 300;

/// The name that `typo` most likely stands for.
pub fn nearest<'a>(typo: &str, names: impl Iterator<Item = &'a str>) -> &'a str {
    let typo: String = typo.chars().take(MAX_COMPARED_CHARS).collect();
    // A name that holds the whole typo is nearer than one that is merely short.
    let distance = |name: &&str| (!name.contains(&typo), strsim::damerau_levenshtein(&typo, name));
    names.min_by_key(distance).unwrap_or_default()
}

/// Whether the text looks like a URL or a connection string.
pub fn may_hold_password(text: &str) -> bool {
    text.contains("://") || text.contains("password=") || (text.contains(':') && text.contains('@'))
}
