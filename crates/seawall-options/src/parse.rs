//! Values from their text.

use std::str::FromStr;
use std::time::Duration;

use crate::Problem;

/// A span with its unit, such as `5m`.
pub fn duration(text: &str) -> Result<Duration, Problem> {
    if text.chars().all(|c| c.is_ascii_digit() || c == '.') {
        return Err(r#"a duration needs a unit, as in "500ms", "30s" or "5m""#.into());
    }
    let mut units = text.split(|c: char| !c.is_alphabetic());
    if units.any(|unit| unit == "M") {
        return Err("`M` could mean minutes or months: write `m` or `months`".into());
    }
    humantime::parse_duration(&text.to_lowercase()).map_err(|error| match error {
        humantime::DurationError::NumberOverflow => "the duration is too long or too exact".into(),
        _ => r#"expected a duration, such as "500ms", "30s", "5m" or "1h 30m""#.into(),
    })
}

/// A number of bytes, such as `64MiB`.
pub fn size(text: &str) -> Result<u64, Problem> {
    const UNITS: [(&str, u64); 10] = [
        ("", 1),
        ("B", 1),
        ("kB", 1_000),
        ("MB", 1_000_000),
        ("GB", 1_000_000_000),
        ("TB", 1_000_000_000_000),
        ("KiB", 1 << 10),
        ("MiB", 1 << 20),
        ("GiB", 1 << 30),
        ("TiB", 1 << 40),
    ];
    let bytes = || {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[digits.len()..];
        let (_, scale) = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
        let digits = digits.trim_end().replace('_', "");
        match digits.parse::<u64>() {
            Ok(count) => count.checked_mul(*scale),
            Err(_) if *scale == 1 => None,
            Err(_) => {
                let bytes = digits.parse::<f64>().ok()? * *scale as f64;
                (0.0..u64::MAX as f64).contains(&bytes).then_some(bytes as u64)
            }
        }
    };
    bytes().ok_or_else(|| r#"expected a size, such as "512KiB", "64MiB" or "1.5GB""#.into())
}

/// A whole number, such as `10_000`.
pub fn count<T: FromStr>(text: &str) -> Result<T, Problem> {
    text.replace('_', "").parse().map_err(|_| {
        let most = u64::MAX >> (64 - 8 * size_of::<T>());
        format!("expected a whole number, not negative and at most {most}")
    })
}

/// A share, such as `0.1` or `10%`.
pub fn fraction(text: &str) -> Result<f64, Problem> {
    let (digits, scale) = text.strip_suffix('%').map_or((text, 1.0), |digits| (digits, 100.0));
    match digits.trim_end().parse::<f64>() {
        Ok(number) => Ok(number / scale),
        Err(_) => Err(r#"expected a fraction, such as 0.1 or "10%""#.into()),
    }
}

/// `true` or `false`, or a word that means one.
pub fn switch(text: &str) -> Result<bool, Problem> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}
