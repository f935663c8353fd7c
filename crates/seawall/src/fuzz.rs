//! What must hold for any input to our parsers. `fuzz/` drives these with libFuzzer.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::codec::{Codec, as_json};
pub use crate::filter::fuzz::snapshot;
use crate::link::RedisUrl;
pub use crate::remote::fuzz::{envelope, log_record};

/// `$` stands for a password, which no message may quote.
pub fn redis_url(input: &[u8]) {
    const PASSWORD: &str = "7q7q7q7q";
    let text = String::from_utf8_lossy(input);
    // Such a URL makes the parser read files.
    if text.contains("_file=") || text.contains(PASSWORD) {
        return;
    }
    if let Err(message) = RedisUrl::parse(&text.replace('$', PASSWORD)) {
        assert!(!message.contains(PASSWORD), "{message}");
    }
    let Some((scheme, rest)) = text.split_once("://") else { return };
    if let Ok(url) = RedisUrl::parse(&format!("{scheme}://:{PASSWORD}{rest}"))
        && rest.contains('@')
    {
        let shown = url.to_string();
        assert!(!shown.contains(PASSWORD) && !shown.contains(char::is_control), "{shown}");
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    A,
    B(i64, Option<Option<char>>),
    C { s: String, l: Vec<Tree> },
    D(BTreeMap<u128, Tree>),
}

/// A value that decodes, plain or compressed, encodes to one that decodes the same.
pub fn value(input: &[u8]) {
    const MOST_BYTES: u64 = 1 << 16;
    static CODEC: LazyLock<Codec<u8, Tree>> = LazyLock::new(Codec::new);
    for compressed in [false, true] {
        _ = as_json(input, compressed, true);
        if let Ok(tree) = CODEC.decode(input, compressed, MOST_BYTES)
            && let Ok(payload) = CODEC.encode(&tree, u64::MAX)
        {
            assert_eq!(CODEC.decode(&payload.bytes, payload.compressed, u64::MAX).ok(), Some(tree));
        }
    }
}

#[test]
fn parsers_survive_mutations_of_valid_input() {
    type Parser = fn(&[u8]);
    let samples: [(Parser, &[u8]); 5] = [
        (redis_url, b"redis+sentinel://user:$@a:1,[::1]/service/2?sentinel_password=$"),
        (value, b"\x81\xa1C\x82\xa1s\xa2hi\xa1l\x92\xa1A\x81\xa1B\x92\x07\xc0"),
        (envelope, &[0; 80]),
        (log_record, b"7-100\0ab\ne:p=%7B1\nt:x\nall"),
        (snapshot, &[0xff; 200]),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for (parser, sample) in samples {
        for _ in 0..500 {
            let mut input = sample[..random.usize(sample.len() / 2..=sample.len())].to_vec();
            let at = random.usize(..input.len());
            input[at] = random.u8(..);
            parser(&input);
        }
    }
}
