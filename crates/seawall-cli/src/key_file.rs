//! Reads a file of keys, one a line, as people save them. It streams, so any size will do.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use indicatif::ProgressBar;

use crate::output;

const LONGEST_LINE: usize = 4096;
const GZIP_MAGIC: u8 = 0x1f;
/// How many lines are looked at to tell a heading from the keys under it.
const SAMPLE: usize = 100;
const MOST_HEADING_LINES: usize = 4;
const SEPARATORS: [char; 3] = [',', ';', '\t'];
const COLUMN_NAMES: [&str; 8] = ["id", "ids", "key", "keys", "sku", "slug", "url", "uuid"];

pub struct Key {
    pub line: u64,
    pub text: String,
}

/// Yields at least one key. Stop at the first error: it names the file and the line.
pub struct KeyFile {
    name: String,
    reader: Box<dyn BufRead + Send>,
    line: u64,
    after_carriage_return: bool,
    ahead: VecDeque<Key>,
}

impl KeyFile {
    /// `-` is standard input. `progress` follows the bytes read.
    pub fn open(path: &Path, progress: &ProgressBar) -> Result<Self> {
        let name = path.display().to_string();
        let reader = decode(path, progress).with_context(|| format!("cannot read {name}"))?;
        let ahead = VecDeque::new();
        let mut file = Self { name, reader, line: 0, after_carriage_return: false, ahead };
        while file.ahead.len() < SAMPLE
            && let Some(key) = file.read_key()?
        {
            file.ahead.push_back(key);
        }
        if let Some(Key { line, .. }) =
            file.ahead.iter().take(MOST_HEADING_LINES).find(|key| heads_a_table(&key.text))
        {
            bail!("{}, line {line}: this heads several columns: keep only the keys", file.name);
        }
        let heading = heading_lines(file.ahead.make_contiguous());
        for Key { line, text } in file.ahead.drain(..heading) {
            let name = &file.name;
            progress.suspend(|| {
                output::note(format!("{name}, line {line}: `{text}` is taken for a heading"))
            });
        }
        ensure!(!file.ahead.is_empty(), "{} holds no keys: write one a line", file.name);
        Ok(file)
    }

    fn read_key(&mut self) -> Result<Option<Key>> {
        loop {
            self.line += 1;
            let line = self.line;
            let text = self.read_line().with_context(|| format!("{}, line {line}", self.name))?;
            let Some(text) = text else { return Ok(None) };
            // Files that were joined end to end have byte-order marks in the middle.
            let text = text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            if !text.is_empty() {
                return Ok(Some(Key { line, text: text.to_owned() }));
            }
        }
    }

    /// A line ends at LF, CRLF or CR.
    fn read_line(&mut self) -> Result<Option<String>> {
        let mut bytes = Vec::new();
        loop {
            let buffer = self.reader.fill_buf().context("the file is cut short or damaged")?;
            if std::mem::take(&mut self.after_carriage_return) && buffer.starts_with(b"\n") {
                self.reader.consume(1);
                continue;
            }
            if buffer.is_empty() && bytes.is_empty() {
                return Ok(None);
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let is_whole = end.is_some() || buffer.is_empty();
            bytes.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
            ensure!(bytes.len() <= LONGEST_LINE, "a key may have at most {LONGEST_LINE} bytes");
            if is_whole {
                break;
            }
        }
        match String::from_utf8(bytes) {
            // UTF-16 without a byte-order mark shows as the first, and damaged UTF-16 as the second.
            Ok(text) if !text.contains(['\0', char::REPLACEMENT_CHARACTER]) => Ok(Some(text)),
            _ => bail!("this is not UTF-8 text: save the file as UTF-8, gzipped or not"),
        }
    }
}

impl Iterator for KeyFile {
    type Item = Result<Key>;

    fn next(&mut self) -> Option<Self::Item> {
        self.ahead.pop_front().map(Ok).or_else(|| self.read_key().transpose())
    }
}

fn decode(path: &Path, progress: &ProgressBar) -> io::Result<Box<dyn BufRead + Send>> {
    let source: Box<dyn Read + Send> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        progress.set_length(file.metadata()?.len());
        Box::new(file)
    };
    let mut source = BufReader::new(progress.wrap_read(source));
    let bytes: Box<dyn Read + Send> = match source.fill_buf()?.first() {
        Some(&GZIP_MAGIC) => Box::new(MultiGzDecoder::new(source)),
        _ => Box::new(source),
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).build(bytes);
    Ok(Box::new(BufReader::new(text)))
}

/// A heading is a few lines of other text above numbers or UUIDs, or ends in a column's name.
fn heading_lines(sample: &[Key]) -> usize {
    let is_id = |key: &&Key| key.text.parse::<i128>().is_ok() || is_uuid(&key.text);
    let words = sample.iter().take_while(|key| !is_id(key)).count();
    let rest = &sample[words..];
    if words <= MOST_HEADING_LINES && rest.len() > words && rest.iter().all(|key| is_id(&key)) {
        return words;
    }
    // Only a line with a space in it passes for a title, so that no key is dropped as one.
    let titles = sample.iter().take(MOST_HEADING_LINES - 1);
    let titles = titles.take_while(|key| key.text.contains(' ') && !is_column(&key.text)).count();
    match sample.get(titles) {
        Some(key)
            if is_column(&key.text)
                && !sample[titles + 1..].iter().any(|key| is_column(&key.text)) =>
        {
            titles + 1
        }
        _ => 0,
    }
}

fn heads_a_table(text: &str) -> bool {
    text.contains(SEPARATORS) && text.split(SEPARATORS).any(is_column)
}

/// `id`, `"Key"`, `product_id`, `Cache key`.
fn is_column(text: &str) -> bool {
    let last_word = text.trim_matches('"').rsplit(['_', ' ']).next().unwrap_or_default();
    COLUMN_NAMES.iter().any(|name| name.eq_ignore_ascii_case(last_word))
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<String>, String> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        let keys = KeyFile::open(file.path(), &ProgressBar::hidden());
        let keys = keys.and_then(|keys| keys.map(|key| Ok(key?.text)).collect());
        keys.map_err(|error| format!("{error:#}"))
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn files_as_people_save_them_read_like_a_clean_one() {
        for bytes in [
            b"1\n2\n3".to_vec(),
            b"1\r\n2\r\n3\r\n".to_vec(),
            b"1\r2\r3\r".to_vec(),
            "\u{feff}1\n\n \t\n 2 \n\u{feff}3\n\n".into(),
            b"Product\n1\n2\n3\n".to_vec(),
            b"Hot products\n\nnumber\n1\n2\n3\n".to_vec(),
            utf16("\u{feff}id\r\n1\r\n2\r\n3\r\n", u16::to_le_bytes),
            gzip(&utf16("\u{feff}1\n2\n3\n", u16::to_be_bytes)),
            [gzip(b"1\n2\n"), gzip(b"3\n")].concat(),
        ] {
            assert_eq!(read(&bytes).unwrap(), ["1", "2", "3"], "{bytes:?}");
        }
    }

    #[test]
    fn text_keys_lose_only_a_heading() {
        assert_eq!(read(b"Export of May\nCache Key\na\nb").unwrap(), ["a", "b"]);
        assert_eq!(read(b"a b\n\"c\"\n1").unwrap(), ["a b", "\"c\"", "1"]);
        assert_eq!(read(b"api_key\nx\nuser_id").unwrap(), ["api_key", "x", "user_id"]);
    }

    #[test]
    fn what_cannot_be_read_is_an_error_that_names_the_line() {
        let numbers = gzip((0..9_000).map(|n| format!("{n}\n")).collect::<String>().as_bytes());
        for (bytes, expected) in [
            (b"a\r\n\r\ncaf\xe9\r\n".to_vec(), "line 3: this is not UTF-8"),
            (utf16("1\n2\n", u16::to_le_bytes), "line 1: this is not UTF-8"),
            (format!("a\n{}", "x".repeat(5_000)).into(), "line 2: a key may have at most 4096"),
            (numbers[..numbers.len() - 4].to_vec(), "line 9001: the file is cut short"),
            (numbers[..numbers.len() / 2].to_vec(), ": the file is cut short"),
            (b"\nname;id\nTea;1\n".to_vec(), "line 2: this heads several columns"),
            (b"id\n\n".to_vec(), "holds no keys"),
        ] {
            let error = read(&bytes).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
