use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CString;
use std::fmt::Debug;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Data, LIMIT, codec, data, read_as};

#[track_caller]
fn survives<V: Data + PartialEq + Debug>(value: V) {
    let codec = codec::<V>();
    let stored = codec.encode(&value, LIMIT).unwrap();
    assert_eq!(codec.decode(&stored.bytes, stored.compressed, LIMIT).unwrap(), value);
    assert_eq!(codec.encoded_len(&value), Ok(stored.plain_len));
    assert_eq!(codec.check_round_trip(&value), Ok(()));
}

fn bytes<V: Data>(value: &V) -> Vec<u8> {
    codec().encode(value, LIMIT).unwrap().bytes
}

fn hex<V: Data>(value: V) -> String {
    bytes(&value).iter().map(|byte| format!("{byte:02x}")).collect()
}

data! {
    struct Marker;
    struct Wrapper<T>(T);
    struct Field<T> { value: T }
    struct Flat<T> { id: u8, #[serde(flatten)] rest: Field<T> }
    #[serde(untagged)]
    enum Untagged<T> { Other { other: bool }, It { value: T } }
    #[serde(tag = "kind")]
    enum Internal<T> { It { value: T } }
    #[serde(tag = "t", content = "c")]
    enum Adjacent<T> { It(T) }
    enum Shape { Dot, Circle(f32), Line(i8, i8), Box { wide: bool } }
}

/// Serde buffers some of these places, and then asks for the value without naming its type.
#[track_caller]
fn survives_everywhere<T: Data + Clone + PartialEq + Debug>(value: T) {
    let copy = || value.clone();
    survives(copy());
    survives(vec![Some(Wrapper(copy())), None]);
    survives(Flat { id: 1, rest: Field { value: copy() } });
    survives(Untagged::It { value: copy() });
    survives(Internal::It { value: copy() });
    survives(Adjacent::It(copy()));
}

#[test]
fn value_bytes_are_pinned() {
    assert_eq!(hex(Field { value: 300 }), "81a576616c7565cd012c");
    assert_eq!(hex((-1, true, None::<u8>, 1.5f32)), "94ffc3c0ca3fc00000");
    assert_eq!(hex([Shape::Dot, Shape::Line(1, 2)]), "92a3446f7481a44c696e65920102");
    assert_eq!(hex(Some(Some(()))), "d40102");
    assert_eq!(hex(1u128 << 64), "d80200000000000000010000000000000000");
    assert_eq!(hex(i128::MIN), "d80380000000000000000000000000000000");
    assert_eq!(
        hex(Flat { id: 1, rest: Field { value: "é".to_owned() } }),
        "92df00000002a2696401a576616c7565a2c3a9cfbbb24e4c2a17dd1c"
    );
    assert_eq!(
        hex(json!([-1, 2, 0.5, null, true])),
        "9295ff02cb3fe0000000000000c0c3cf635aafb2f1bd9acc"
    );
}

#[test]
fn the_compressed_form_is_pinned() {
    // The length 23, then a block: four literals, 14 bytes copied from 1 back, five literals.
    let stored = b"\x17\0\0\0\x4a\xb6aaa\x01\0\x50aaaaa";
    assert_eq!(codec().decode(stored, true, LIMIT), Ok("a".repeat(22)));
}

#[test]
fn bytes_are_what_another_messagepack_library_writes() {
    let lengths = [0, 15, 16, 31, 32, 255, 256];
    let value = (
        lengths.map(|len| Field { value: "x".repeat(len) }),
        lengths.map(|len| (0..len).map(|n| (n, ())).collect::<BTreeMap<_, _>>()),
        (0..64).flat_map(|bit| [1i64 << bit, -1 << bit]).collect::<Vec<_>>(),
        [Shape::Dot, Shape::Circle(0.1), Shape::Line(-40, 2), Shape::Box { wide: true }],
        (u64::MAX, 0.1f64, CString::new("bytes").unwrap()),
    );
    let theirs = rmp_serde::to_vec_named(&value).unwrap();
    assert!(codec_of(&value).packed(&value, LIMIT).unwrap() == theirs);
    survives(value);

    fn codec_of<V: Data>(_: &V) -> super::Codec<(), V> {
        codec()
    }
}

#[test]
fn long_strings_and_collections_survive() {
    for len in [65_535, 65_536] {
        survives(("x".repeat(len), vec![true; len], CString::new(vec![1; len]).unwrap()));
    }
}

#[test]
fn awkward_values_survive_wherever_they_are() {
    survives_everywhere(Uuid::from_u128(7));
    survives_everywhere("::1".parse::<IpAddr>().unwrap());
    survives_everywhere(Duration::MAX);
    survives_everywhere((u64::MAX, i64::MIN, 'é', 0.1f32, Marker, ()));
    survives_everywhere(json!({"a": [1, -2, 3.5, null, {"b": "c"}], "": u64::MAX}));
    survives_everywhere(HashMap::from([((1, 2), Shape::Dot), ((3, 4), Shape::Line(5, 6))]));
    survives_everywhere([Shape::Circle(1.0), Shape::Box { wide: false }]);
}

#[test]
fn some_around_nothing_survives() {
    survives_everywhere(Some(None::<u8>));
    survives_everywhere(Some(()));
    survives_everywhere(Some(Marker));
    survives_everywhere(Some(Value::Null));
    survives_everywhere(Some(Wrapper(None::<u8>)));
    survives_everywhere([None, Some(None), Some(Some(None)), Some(Some(Some(())))]);
}

#[test]
fn floats_keep_their_bits() {
    for value in [f64::NAN, -0.0, f64::INFINITY, f64::MIN_POSITIVE] {
        let flat = Flat { id: 1, rest: Field { value } };
        let flat_copy: Flat<f64> = read_as(&flat).unwrap();
        assert_eq!(flat_copy.rest.value.to_bits(), value.to_bits());
        assert_eq!(read_as::<_, f64>(&value).unwrap().to_bits(), value.to_bits());
        assert_eq!(codec().check_round_trip(&value), Ok(()));
    }
}

#[test]
fn wide_integers_survive_or_are_refused_where_serde_cannot_buffer_them() {
    survives((u128::MAX, 1u128, i128::MIN, i128::from(u64::MAX), -1i128));
    let flat = Flat { id: 1, rest: Field { value: u128::MAX } };
    let problem = codec().encode(&flat, LIMIT).unwrap_err().to_string();
    assert!(problem.contains("cannot be read back"), "{problem}");
}

#[test]
fn fields_that_are_sometimes_skipped_survive() {
    data! {
        struct Sparse {
            #[serde(skip_serializing_if = "Option::is_none")]
            first: Option<Uuid>,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            second: Vec<u8>,
            #[serde(rename = "a_name_that_is_over_31_bytes_long", alias = "old")]
            third: u8,
        }
    }
    survives_everywhere(Sparse { first: None, second: vec![], third: 3 });
    survives_everywhere(Sparse { first: None, second: vec![2], third: 3 });
    survives_everywhere(Sparse { first: Some(Uuid::nil()), second: vec![], third: 3 });
}

#[test]
fn an_untagged_variant_that_would_come_back_as_another_is_refused() {
    data! {
        #[serde(untagged)]
        enum Greedy { Small(u8), Large(u64), Short { a: u8 }, Long { a: u8, b: u8 } }
    }
    survives(vec![Greedy::Small(1), Greedy::Large(300), Greedy::Short { a: 1 }]);
    for value in [Greedy::Large(1), Greedy::Long { a: 1, b: 2 }] {
        let problem = codec().encode(&value, LIMIT).unwrap_err().to_string();
        assert!(problem.contains("`untagged`"), "{problem}");
    }
}

#[test]
fn the_round_trip_check_finds_lopsided_types() {
    data! {
        struct NoDefault { #[serde(skip_serializing_if = "Vec::is_empty")] tags: Vec<u8> }
        struct WriteOnly { #[serde(skip_deserializing)] total: u8 }
    }
    let missing = codec().check_round_trip(&NoDefault { tags: vec![] });
    assert!(missing.unwrap_err().to_string().contains("`tags`"));
    let changed = codec().check_round_trip(&WriteOnly { total: 1 });
    assert!(changed.unwrap_err().to_string().contains("different"));
    survives(WriteOnly { total: 0 });
}

#[test]
fn the_order_of_hashed_collections_is_no_alarm() {
    let sets = (0..50).map(|n| (n.to_string(), (0..n).collect::<HashSet<u8>>()));
    survives_everywhere(sets.collect::<HashMap<_, _>>());
}

#[test]
fn a_value_that_is_written_differently_each_time_is_no_alarm() {
    #[derive(Clone, Debug, PartialEq, Deserialize)]
    #[serde(from = "(u64, u8)")]
    struct Salted(u8);

    impl From<(u64, u8)> for Salted {
        fn from((_, value): (u64, u8)) -> Self {
            Self(value)
        }
    }

    impl Serialize for Salted {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            static SALT: AtomicU64 = AtomicU64::new(1 << 40);
            (SALT.fetch_add(1, Ordering::Relaxed), self.0).serialize(serializer)
        }
    }
    survives_everywhere(Salted(5));
}

#[test]
fn large_values_are_compressed_when_it_pays() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..50_000).map(|_| random.alphanumeric()).collect();
    for (value, compressed) in
        [("a".repeat(1_000), false), ("a".repeat(1 << 20), true), (noise, false)]
    {
        let stored = codec().encode(&value, LIMIT).unwrap();
        assert_eq!(stored.compressed, compressed);
        assert_eq!((stored.bytes.len() as u64) < stored.plain_len, compressed);
        survives(value);
    }
}

#[test]
fn the_size_limit_is_exact_and_counts_plain_bytes() {
    fn check<V: Data + Debug>(value: V) {
        let codec = codec::<V>();
        let len = codec.encoded_len(&value).unwrap();
        let stored = codec.encode(&value, len).unwrap();
        assert!(codec.decode(&stored.bytes, stored.compressed, len).is_ok());
        for error in [
            codec.encode(&value, len - 1).unwrap_err(),
            codec.decode(&stored.bytes, stored.compressed, len - 1).unwrap_err(),
        ] {
            assert!(error.to_string().contains("`max_value_bytes`"), "{error}");
        }
    }
    check("a".repeat(10));
    check("a".repeat(100_000));
    check(json!(["sealed"]));
}
