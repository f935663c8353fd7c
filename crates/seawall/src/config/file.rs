//! Settings from a TOML file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use super::assignment::{Assignment, Layer, Origin};
use super::name::shown;
use super::parse::Problem;
use crate::error::Error;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// `setting` is what named the file.
pub(super) fn read(path: &Path, setting: &str) -> Result<Vec<Assignment>, Error> {
    let file = shown(&path.to_string_lossy());
    let text =
        load(path).map_err(|why| Error::config(setting, format!("cannot read `{file}`: {why}")))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut document = Document {
        file,
        line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
        assignments: Vec::new(),
    };
    // The error's `Display` quotes the line, which may hold a password. Its message does not.
    let table = DeTable::parse(text).map_err(|error| {
        let line = document.line(error.span().map_or(0, |span| span.start));
        let mut problem = format!("line {line} is not valid TOML: {}", error.message());
        let written = text.lines().nth(line - 1).unwrap_or_default();
        if written.trim_start().starts_with('[') && written.contains("::") {
            problem += r#"; quote the name, as in [caches."shop::product"]"#;
        }
        Error::config(&document.file, problem)
    })?;
    document.collect(table.get_ref(), &[])?;
    Ok(document.assignments)
}

fn load(path: &Path) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("it is over 1 MiB".into());
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        format!("line {line} is not UTF-8: save the file as UTF-8")
    })
}

struct Document {
    file: String,
    line_ends: Vec<usize>,
    assignments: Vec<Assignment>,
}

impl Document {
    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    fn collect(&mut self, table: &DeTable, parents: &[&str]) -> Result<(), Error> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        for (key, value) in entries {
            let path = [parents, &[key.get_ref()]].concat();
            let origin = Origin {
                layer: Layer::File,
                setting: shown(&path.join(".")),
                location: Some(format!("{}, line {}", self.file, self.line(key.span().start))),
            };
            let text = match value.get_ref() {
                DeValue::Table(inner) if path.len() < 3 => {
                    self.collect(inner, &path)?;
                    continue;
                }
                DeValue::Table(_) => {
                    return Err(origin.error(
                        r#"expected a value; quote a name that has a dot, as in [caches."a.b"]"#,
                    ));
                }
                DeValue::Array(_) | DeValue::Datetime(_) => {
                    return Err(origin.error("expected a string, a number, true or false"));
                }
                DeValue::String(text) => text.to_string(),
                DeValue::Boolean(value) => value.to_string(),
                DeValue::Float(number) => number.as_str().to_owned(),
                DeValue::Integer(number) => i128::from_str_radix(number.as_str(), number.radix())
                    .map_err(|_| origin.error("the number is too large"))?
                    .to_string(),
            };
            self.assignments.push(Assignment::new(origin, &path, &text)?);
        }
        Ok(())
    }
}
