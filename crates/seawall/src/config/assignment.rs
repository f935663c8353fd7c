//! One setting, in the same form whether it came from code, the file or a variable.

use super::name::{Spelling, nearest};
use super::options::{CacheOptions, SourceOptions, TopOptions};
use super::parse::Problem;
use crate::error::Error;

/// Later layers override earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Layer {
    Code,
    File,
    Variables,
}

impl Layer {
    pub(super) fn spelling(self) -> Spelling {
        match self {
            Self::Code | Self::File => Spelling::WithPunctuation,
            Self::Variables => Spelling::LettersAndDigits,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Level {
    Top,
    Source,
    Cache,
}

impl Level {
    fn options(self) -> Vec<&'static str> {
        match self {
            Self::Top => TopOptions::names().collect(),
            Self::Source => SourceOptions::names().collect(),
            Self::Cache => CacheOptions::names().collect(),
        }
    }

    /// Where this level's options go, as that layer spells it.
    fn place(self, layer: Layer, option: &str) -> String {
        let path = match self {
            Self::Top => option.to_owned(),
            Self::Source => format!("sources.NAME.{option}"),
            Self::Cache => format!("caches.NAME.{option}"),
        };
        match layer {
            Layer::Variables => format!("SEAWALL_{}", path.replace('.', "__").to_uppercase()),
            Layer::Code | Layer::File => path,
        }
    }
}

/// Where a setting was written.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub layer: Layer,
    /// As the user spelled it.
    pub setting: String,
    /// The file and the line.
    pub location: Option<String>,
}

impl Origin {
    pub(super) fn error(&self, problem: impl ToString) -> Error {
        let problem = problem.to_string();
        match &self.location {
            Some(location) => Error::config(&self.setting, format!("{problem} ({location})")),
            None => Error::config(&self.setting, problem),
        }
    }
}

/// Has no `Debug`, because its text may be a password.
#[derive(Clone)]
pub(super) struct Assignment {
    pub origin: Origin,
    pub level: Level,
    /// Of the cache or the source, folded by the layer's spelling.
    pub name: String,
    pub option: &'static str,
    pub text: String,
}

impl Assignment {
    /// `path` is `[option]`, or `[table, name, option]`.
    pub(super) fn new(origin: Origin, path: &[&str], text: &str) -> Result<Self, Error> {
        let (level, name, option) =
            locate(origin.layer, path).map_err(|problem| origin.error(problem))?;
        let text = text.trim().to_owned();
        if text.is_empty() {
            return Err(origin.error("it is empty: give it a value, or remove it"));
        }
        Ok(Self { origin, level, name, option, text })
    }
}

fn locate(layer: Layer, path: &[&str]) -> Result<(Level, String, &'static str), Problem> {
    let tidy = |word: &str| word.trim().to_lowercase().replace('-', "_");
    let table = path.first().map(|word| tidy(word)).unwrap_or_default();
    let (level, name, option) = match (table.as_str(), path) {
        ("sources", [_, name, option]) => (Level::Source, *name, tidy(option)),
        ("caches", [_, name, option]) => (Level::Cache, *name, tidy(option)),
        (_, [_]) if table != "sources" && table != "caches" => (Level::Top, "", table),
        _ => return Err(misplaced(layer, &table, path)),
    };
    let name = layer.spelling().fold(name);
    if name.is_empty() && level != Level::Top {
        return Err(format!("the name is missing: write `{}`", level.place(layer, "OPTION")));
    }
    match level.options().into_iter().find(|known| *known == option) {
        Some(option) => Ok((level, name, option)),
        None => Err(unknown(layer, level, &option)),
    }
}

fn misplaced(layer: Layer, table: &str, path: &[&str]) -> Problem {
    let joined = path.join("_").to_lowercase();
    if Level::Top.options().contains(&joined.as_str()) {
        return format!("did you mean `{}`?", Level::Top.place(layer, &joined));
    }
    let level = match nearest(table, ["caches", "sources"].into_iter()) {
        "caches" => Level::Cache,
        _ => Level::Source,
    };
    format!("there is no such setting; did you mean `{}`?", level.place(layer, "OPTION"))
}

fn unknown(layer: Layer, level: Level, option: &str) -> Problem {
    let levels = [Level::Top, Level::Cache];
    if let Some(home) = levels.iter().find(|other| other.options().contains(&option)) {
        return format!("this option belongs at `{}`", home.place(layer, option));
    }
    if level == Level::Top && (option.starts_with("cache") || option.starts_with("source")) {
        return misplaced(layer, option, &[]);
    }
    let has_config = level == Level::Top && layer == Layer::Variables;
    let options = level.options().into_iter().chain(has_config.then_some("config"));
    let nearest = nearest(option, options);
    let nearest = match (layer, level) {
        (Layer::Variables, Level::Top) => level.place(layer, nearest),
        (Layer::Variables, _) => nearest.to_uppercase(),
        _ => nearest.to_owned(),
    };
    format!("there is no such option; did you mean `{nearest}`?")
}
