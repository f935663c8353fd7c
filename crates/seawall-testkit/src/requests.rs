//! Picks the commands' names out of what a Redis client sends.

#[derive(Default)]
pub(crate) struct Requests {
    unread: Vec<u8>,
    /// TLS, or another protocol.
    is_foreign: bool,
}

impl Requests {
    /// The names, in upper case, of the commands that `bytes` complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<String> {
        self.is_foreign |= self.unread.is_empty() && !bytes.starts_with(b"*");
        if self.is_foreign {
            return Vec::new();
        }
        self.unread.extend(bytes);
        let (mut names, mut rest) = (Vec::new(), self.unread.as_slice());
        while let Some((name, after)) = command(rest) {
            names.push(String::from_utf8_lossy(name).to_uppercase());
            rest = after;
        }
        let read = self.unread.len() - rest.len();
        self.unread.drain(..read);
        names
    }
}

/// The first command's name, and the bytes after that command.
fn command(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (words, mut rest) = header(bytes)?;
    let mut name = None;
    for _ in 0..words {
        let (length, body) = header(rest)?;
        rest = body.get(length + 2..)?;
        name.get_or_insert(&body[..length]);
    }
    Some((name?, rest))
}

/// Reads `*3\r\n` or `$3\r\n`.
fn header(bytes: &[u8]) -> Option<(usize, &[u8])> {
    let end = bytes.iter().position(|byte| *byte == b'\r')?;
    let number = str::from_utf8(bytes.get(1..end)?).ok()?.parse().ok()?;
    Some((number, bytes.get(end + 2..)?))
}
