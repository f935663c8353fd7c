//! Settings from `SEAWALL_*` variables.

use std::ffi::OsString;
use std::path::PathBuf;

use super::assignment::{Assignment, Layer, Origin};
use super::name::shown;
use crate::error::Error;

#[derive(Default)]
pub(super) struct Variables {
    /// From `SEAWALL_CONFIG`.
    pub file: Option<PathBuf>,
    pub assignments: Vec<Assignment>,
}

pub(super) fn read(
    all: impl IntoIterator<Item = (OsString, OsString)>,
) -> Result<Variables, Error> {
    let mut variables = Variables::default();
    for (name, value) in all {
        let name = name.to_string_lossy();
        let upper = name.trim_start_matches('\u{feff}').trim().to_uppercase();
        let Some(path) = upper.strip_prefix("SEAWALL_") else {
            continue;
        };
        if is_service_link(&upper, &value.to_string_lossy()) {
            continue;
        }
        let origin = Origin { layer: Layer::Variables, setting: shown(&name), location: None };
        let text = value.to_str().ok_or_else(|| origin.error("it is not UTF-8"))?;
        if path == "CONFIG" {
            variables.file = Some(text.trim().into());
        } else {
            let path = super::split_path(path, "__");
            variables.assignments.push(Assignment::new(origin, &path, text)?);
        }
    }
    Ok(variables)
}

/// Kubernetes sets these for a Service called `seawall` or `seawall-redis`. They are not typos.
fn is_service_link(name: &str, value: &str) -> bool {
    !name.contains("__")
        && (name.ends_with("_SERVICE_HOST")
            || name.contains("_SERVICE_PORT")
            || name.contains("_PORT_")
            || (name.ends_with("_PORT") && value.starts_with("tcp://")))
}
