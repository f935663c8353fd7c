//! Two builds whose types differ.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU8;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{Data, codec, data, read_as};

data! {
    struct Old { id: u8 }
    struct New { id: u8, note: Option<String> }
    struct Quiet { id: u8, #[serde(skip_serializing_if = "Option::is_none")] note: Option<String> }
    struct After<First, T> { first: First, second: T }
    enum Variants<A, B, C> { Bare, One(A), Two(Uuid, B), Named { id: C }, Twin { id: u8 } }
}

const OLD: Old = Old { id: 1 };

fn print<V: Data>() -> u64 {
    codec::<V>().fingerprint()
}

/// Takes no sample at all, in one of two ways.
#[derive(Serialize)]
struct Fussy<const PANICS: bool>(String);

impl<'de, const PANICS: bool> Deserialize<'de> for Fussy<PANICS> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer) {
            Ok(text) if text == "real" => Ok(Self(text)),
            _ if PANICS => std::panic::resume_unwind(Box::new("not real")),
            _ => Err(serde::de::Error::custom("not real")),
        }
    }
}

#[test]
fn fingerprints_are_pinned() {
    data! {
        struct Tree { children: Vec<Tree>, labels: BTreeMap<String, (f64, Value)> }
    }
    let prints =
        [print::<u64>(), print::<New>(), print::<Variants<i8, (), char>>(), print::<Tree>()];
    assert_eq!(
        prints,
        [0xa248_1493_b936_2ff3, 0x93a_6f42_f463_27b3, 0x2308_7c13_aa95_6c8c, 0xb9bc_3408_7aaf_bc32]
    );
}

#[test]
fn a_new_field_changes_the_fingerprint_wherever_it_is() {
    macro_rules! check {
        ($($place:ty),* $(,)?) => {$({
            type Place<T> = $place;
            assert_ne!(print::<Place<Old>>(), print::<Place<New>>(), stringify!($place));
        })*};
    }
    check!(
        T,
        Option<Vec<Box<Arc<T>>>>,
        HashMap<Uuid, T>,
        BTreeMap<String, [T; 3]>,
        Result<u8, T>,
        Variants<T, u8, u8>,
        Variants<u8, T, u8>,
        Variants<u8, u8, T>,
        After<Uuid, T>,
        After<Value, T>,
        After<Fussy<false>, T>,
        After<Fussy<true>, T>,
        HashMap<String, After<Old, T>>,
        (Uuid, IpAddr, NonZeroU8, Value, T),
        (After<Uuid, SocketAddr>, Variants<u8, u8, u8>, Vec<u8>, HashMap<u8, u8>, T),
    );
}

#[test]
fn swapped_renamed_and_retyped_fields_change_the_fingerprint() {
    data! {
        struct Size { width: u32, height: u32 }
        struct Swapped { height: u32, width: u32 }
        struct Renamed { width: u32, depth: u32 }
        struct Retyped { width: u32, height: f32 }
        struct Optional { width: u32, height: Option<u32> }
        enum State { On, Off }
        enum Grown { On, Off, Broken }
    }
    let mut prints = vec![
        print::<Size>(),
        print::<Swapped>(),
        print::<Renamed>(),
        print::<Retyped>(),
        print::<Optional>(),
        print::<State>(),
        print::<Grown>(),
        print::<(u32, i32)>(),
        print::<(i32, u32)>(),
    ];
    prints.sort_unstable();
    prints.dedup();
    assert_eq!(prints.len(), 9);
}

#[test]
fn type_names_and_pointers_do_not_matter() {
    data! {
        struct Moved { id: u8 }
    }
    assert_eq!(read_as(&vec![OLD]), Some(vec![Box::new(Moved { id: 1 })]));
    assert_eq!(print::<After<Old, Old>>(), print::<After<Moved, Arc<Old>>>());
    assert_eq!(print::<HashMap<u8, Box<str>>>(), print::<BTreeMap<u8, String>>());
}

#[test]
fn recursive_types_are_explored_to_the_end() {
    data! {
        enum Expression<T> { Sum(Box<Self>, Box<Self>), Block(Statement<T>) }
        struct Statement<T> { parts: Vec<Expression<T>>, next: Option<Box<Self>>, leaf: T }
        #[serde(transparent)]
        struct Nameless(Vec<(Nameless, Nameless)>);
    }
    assert_ne!(print::<Expression<Old>>(), print::<Expression<New>>());
    assert!(!codec::<After<Uuid, Vec<(Uuid, New)>>>().shape.is_partial);
    assert_eq!(read_as(&Nameless(vec![])), Some(Nameless(vec![])));
}

#[test]
fn a_new_field_that_serde_hides_is_still_a_miss() {
    data! {
        struct Flat<T> { name: char, #[serde(flatten)] rest: T }
        #[serde(untagged)]
        enum Untagged<T> { Text(String), It(T) }
        #[serde(tag = "kind")]
        enum Internal<T> { It(T) }
        #[serde(tag = "t", content = "c")]
        enum Adjacent<T> { It(T) }
    }
    macro_rules! check {
        ($($place:ty = $value:expr),* $(,)?) => {$({
            type Place<T> = $place;
            let value: Place<Old> = $value;
            assert!(read_as::<_, Place<Old>>(&value).is_some(), stringify!($place));
            assert!(read_as::<_, Place<New>>(&value).is_none(), stringify!($place));
            assert!(read_as::<_, Place<Quiet>>(&value).is_none(), stringify!($place));
        })*};
    }
    let after = After { first: 'a', second: vec![OLD] };
    check!(
        Flat<T> = Flat { name: 'a', rest: OLD },
        Flat<After<char, Vec<T>>> = Flat { name: 'a', rest: after },
        Untagged<T> = Untagged::It(OLD),
        Vec<Internal<T>> = vec![Internal::It(OLD)],
        Adjacent<T> = Adjacent::It(OLD),
        (Fussy<false>, T) = (Fussy("real".into()), OLD),
        (Fussy<true>, T) = (Fussy("real".into()), OLD),
    );
    assert_eq!(read_as::<_, Untagged<f32>>(&Untagged::It(16_777_217)), None);
}
