use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use serde_json::json;
use uuid::Uuid;

use super::{Codec, Data, data};

#[track_caller]
fn text<K: Data + Eq + Debug>(key: K) -> String {
    let codec = Codec::<K, ()>::new();
    let text = codec.encode_key(&key).unwrap();
    let mut written = Vec::new();
    codec.write_key(&key, &mut written).unwrap();
    assert_eq!(written, text.as_bytes());
    assert_eq!(codec.decode_key(&text).unwrap(), key);
    text
}

fn refusal<K: Data + Eq>(key: K) -> String {
    Codec::<K, ()>::new().encode_key(&key).unwrap_err().to_string()
}

fn s(text: &str) -> String {
    text.into()
}

#[test]
fn key_text_is_pinned() {
    data! {
        #[derive(Eq)]
        struct Query { shop: u8, after: Option<i64>, sort: Sort }
        #[derive(Eq)]
        enum Sort { Newest, By(String) }
    }
    assert_eq!(text(()), "null");
    assert_eq!(text(-42), "-42");
    assert_eq!(text(u128::MAX), "340282366920938463463374607431768211455");
    assert_eq!(text(i128::MIN), "-170141183460469231731687303715884105728");
    assert_eq!(text((7, true, 'x')), r#"[7,true,"x"]"#);
    assert_eq!(text(s("é{\"\\\n\u{1}")), r#""é{\"\\\n\u0001""#);
    assert_eq!(text(Uuid::from_u128(1)), r#""00000000-0000-0000-0000-000000000001""#);
    assert_eq!(text(json!([0.5, 1.0, 1e16])), "[0.5,1.0,1e16]");
    assert_eq!(text(Sort::By(s("price"))), r#"{"By":"price"}"#);
    let query = Query { shop: 1, after: None, sort: Sort::Newest };
    assert_eq!(text(query), r#"{"shop":1,"after":null,"sort":"Newest"}"#);
}

#[test]
fn lookalike_keys_stay_apart() {
    assert_ne!(text((s("x:y"), s("z"))), text((s("x"), s("y:z"))));
    assert_ne!(text((s("x\",\"y"), s("z"))), text((s("x"), s("y\",\"z"))));
    assert_ne!(text(None::<String>), text(Some(s("None"))));
    assert_ne!(text(None::<String>), text(Some(s("null"))));
    assert_ne!(text(s("Key")), text(s("key")));
}

#[test]
fn equal_maps_have_one_text_whatever_their_order() {
    for _ in 0..20 {
        let map = HashMap::from([(3, u128::MAX), (1, 0), (2, 0)]);
        let expected = format!(r#"[[{{"1":0,"2":0,"3":{}}}],"é"]"#, u128::MAX);
        assert_eq!(text((vec![map], s("é"))), expected);
    }
}

#[test]
fn a_key_that_shares_its_text_with_another_is_refused() {
    data! {
        #[derive(Eq)]
        struct Tenant { id: u8, #[serde(skip)] region: u8 }
        #[derive(Eq)]
        #[serde(untagged)]
        enum Who { Name(String), Email(String) }
    }
    assert_eq!(text(None::<Option<u8>>), "null");
    for problem in [
        refusal(Some(None::<u8>)),
        refusal(Some(())),
        refusal(Tenant { id: 1, region: 2 }),
        refusal(Who::Email(s("secret"))),
    ] {
        assert!(problem.contains("equal key") && !problem.contains("secret"), "{problem}");
    }
}

#[test]
fn keys_that_json_cannot_hold_are_refused() {
    assert!(refusal(BTreeMap::from([((1, 2), 3)])).contains("JSON"));
    let deep = (0..300).fold(json!(0), |inner, _| serde_json::Value::Array(vec![inner]));
    assert!(refusal(deep).contains("nested"));
}

#[test]
fn a_key_may_take_64_kib() {
    assert_eq!(text("k".repeat(65_534)).len(), 65_536);
    assert!(refusal("k".repeat(65_535)).contains("64 KiB"));
    assert!(refusal("\n".repeat(40_000)).contains("64 KiB"));
    assert!(refusal(vec![0u8; 1 << 20]).contains("64 KiB"));
}

#[test]
fn text_that_is_no_key_is_an_error_without_the_text() {
    for text in ["", "\"secret\"", "1 2", "256"] {
        let error = Codec::<u8, ()>::new().decode_key(text).unwrap_err();
        assert_eq!(error.to_string(), "the text is not a key of this type");
    }
}
