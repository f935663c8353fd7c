//! Bytes that no build wrote, and values too deep to store.

use std::collections::HashMap;
use std::fmt::Debug;

use serde_json::{Value, json};

use super::{Data, LIMIT, codec, data};
use crate::codec::MAX_DEPTH;

data! {
    struct Row { id: i64, name: String, kind: Kind, tags: HashMap<u8, Option<Option<f32>>>, big: u128 }
    enum Kind { Plain, Pair(u8, Box<Kind>) }
}

fn row() -> Row {
    Row {
        id: -70_000,
        name: "secret".into(),
        kind: Kind::Pair(1, Box::new(Kind::Plain)),
        tags: HashMap::from([(1, Some(None))]),
        big: u128::MAX,
    }
}

fn problem<V: Data + Debug>(bytes: &[u8], compressed: bool) -> String {
    codec::<V>().decode(bytes, compressed, LIMIT).unwrap_err().to_string()
}

#[test]
fn a_cut_or_an_extended_value_is_an_error() {
    fn check<V: Data + Debug>(value: V) {
        let stored = codec().encode(&value, LIMIT).unwrap();
        let longer = [&stored.bytes[..], &[0]].concat();
        let cuts = (0..stored.bytes.len()).map(|len| &stored.bytes[..len]);
        for bytes in cuts.chain([&longer[..]]) {
            assert!(problem::<V>(bytes, stored.compressed).contains("damaged"));
        }
    }
    check(row());
    check(vec![row(); 100]);
    check(json!({"a": [1, "b"]}));
}

#[test]
fn scrambled_bytes_never_panic_and_never_pass_a_seal() {
    let (plain, sealed) = (codec::<Row>(), codec::<Value>());
    let value = json!({"a": [1, -2, 0.5, null], "b": {"c": "text"}});
    let stored = [plain.encode(&row(), LIMIT), sealed.encode(&value, LIMIT)];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..3_000 {
        let [row_bytes, value_bytes] = stored.clone().map(|payload| {
            let mut bytes = payload.unwrap().bytes;
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            bytes
        });
        if let Err(error) = plain.decode(&row_bytes, random.u8(..10) == 0, LIMIT) {
            assert!(!error.to_string().contains("ecre"), "{error}");
        }
        if let Ok(decoded) = sealed.decode(&value_bytes, false, LIMIT) {
            assert_eq!(decoded, value);
        }
    }
}

#[test]
fn huge_lengths_are_refused_before_anything_is_allocated() {
    assert!(problem::<Vec<u64>>(b"\xdd\xff\xff\xff\xff\x01", false).contains("too soon"));
    assert!(problem::<HashMap<u8, u8>>(b"\xdf\xff\xff\xff\xff", false).contains("too soon"));
    assert!(problem::<String>(b"\xdb\xff\xff\xff\xffa", false).contains("too soon"));
    let bomb = [&(20u32 << 20).to_le_bytes()[..], &[0xff; 100_000]].concat();
    assert!(problem::<String>(&bomb, true).contains("max_value_bytes"));
    assert!(problem::<String>(b"\0\0\xff\0\0", true).contains("decompress"));
}

#[test]
fn errors_name_the_cause_but_not_the_data() {
    let secret = b"\xa6secret";
    assert_eq!(problem::<u8>(secret, false), "its `Deserialize` expected u8");
    assert!(!problem::<Kind>(secret, false).contains("secret"));
    assert!(!problem::<uuid::Uuid>(secret, false).contains("secret"));
    assert!(problem::<String>(b"\xa1\xff", false).contains("UTF-8"));
    assert!(problem::<(u8,)>(b"\x92\x01\x02", false).contains("fewer members"));
}

fn on_a_2_mib_stack(test: fn()) {
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(test).unwrap().join().unwrap();
}

#[test]
fn endless_nesting_does_not_overflow_the_stack() {
    data! {
        struct Lists(Vec<Lists>);
        enum Chain { A(Box<Chain>) }
        struct Loop(Option<Box<Loop>>);
    }
    on_a_2_mib_stack(|| {
        let lists = [0x91; 100_000];
        assert!(problem::<Lists>(&lists, false).contains("nested"));
        assert!(problem::<Chain>(&b"\x81\xa1A".repeat(100_000), false).contains("nested"));
        assert!(problem::<Loop>(&[1], false).contains("nested"));
        let sealed = [&[0x92], &lists[..], &[0xcf; 9]].concat();
        assert!(problem::<Value>(&sealed, false).contains("nested"));
    });
}

/// Wraps a value until it is refused. All that `encode` takes must decode.
fn deepest<V: Data + PartialEq>(mut value: V, wrap: fn(V) -> V) -> u8 {
    let codec = codec::<V>();
    let mut wraps = 0;
    let mut last = codec.encode(&value, LIMIT).unwrap();
    loop {
        value = wrap(value);
        match codec.encode(&value, LIMIT) {
            Ok(stored) => (last, wraps) = (stored, wraps + 1),
            Err(error) => {
                assert_eq!(error.to_string(), "it is nested more than 200 levels deep");
                assert!(wrap(codec.decode(&last.bytes, last.compressed, LIMIT).unwrap()) == value);
                return wraps;
            }
        }
    }
}

#[test]
fn the_deepest_value_that_is_stored_can_be_read() {
    macro_rules! wide {
        ($($field:ident)*) => {
            data! {
                #[derive(Default)]
                struct Wide { $($field: Option<String>,)* replies: Vec<Wide> }
            }
        };
    }
    wide!(a b c d e f g h i j k l m n o p q r s t u v w x y z);
    data! {
        #[serde(tag = "op")]
        enum Tagged { Leaf, Not { inner: Box<Tagged> } }
    }
    on_a_2_mib_stack(|| {
        assert_eq!(deepest(json!(0), |inner| Value::Array(vec![inner])), MAX_DEPTH);
        assert_eq!(deepest(Kind::Plain, |inner| Kind::Pair(0, inner.into())), MAX_DEPTH / 2);
        assert_eq!(
            deepest(Tagged::Leaf, |inner| Tagged::Not { inner: inner.into() }),
            MAX_DEPTH - 1
        );
        let reply = |inner| Wide { replies: vec![inner], ..Wide::default() };
        assert_eq!(deepest(Wide::default(), reply), MAX_DEPTH / 2 - 1);
    });
}
