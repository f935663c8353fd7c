//! Names that users write: matching them, suggesting them and showing them.

pub(super) use seawall_options::{may_hold_password, nearest};

const MAX_SHOWN_CHARS: usize = 300;

/// How closely a configured name must follow a cache's or a source's. Case never matters.
#[derive(Clone, Copy)]
pub(super) enum Spelling {
    WithPunctuation,
    /// For variables, whose names cannot hold `::` or `<`.
    LettersAndDigits,
}

impl Spelling {
    pub(super) fn fold(self, name: &str) -> String {
        let matters = |c: &char| match self {
            Self::WithPunctuation => !c.is_whitespace(),
            Self::LettersAndDigits => c.is_alphanumeric(),
        };
        name.chars().filter(matters).flat_map(char::to_lowercase).collect()
    }

    /// How much of the path `full` the folded name spells out, if it is a `::` suffix of it.
    pub(super) fn specificity(self, folded: &str, full: &str) -> Option<usize> {
        suffixes(full).find(|suffix| self.fold(suffix) == folded).map(str::len)
    }
}

/// The path, then what follows each `::` that is not inside a type's arguments.
fn suffixes(path: &str) -> impl Iterator<Item = &str> {
    let is_outside = |before: &str| {
        before.matches('<').count() + before.matches("->").count() == before.matches('>').count()
    };
    let cuts = path.match_indices("::").filter(move |(at, _)| is_outside(&path[..*at]));
    std::iter::once(path).chain(cuts.map(|(at, _)| &path[at + 2..]))
}

/// A name or a path, fit for a log or a terminal.
pub(super) fn shown(text: &str) -> String {
    if may_hold_password(text) {
        return "<a URL>".into();
    }
    let printable = |c: char| if c.is_control() { '\u{fffd}' } else { c };
    text.chars().take(MAX_SHOWN_CHARS).map(printable).collect()
}
