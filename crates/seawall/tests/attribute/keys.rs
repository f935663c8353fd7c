//! How arguments become keys.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use seawall::{Cache, cached};

use crate::support::{Db, isolated_blocking};

#[test]
fn keys_that_read_alike_are_apart() {
    #[cached(ttl = "5m", skip(db))]
    fn pair(db: &Db, a: &str, b: Option<&str>) -> u32 {
        let _ = (a, b);
        db.load()
    }

    isolated_blocking(|| {
        let db = Db::default();
        let keys =
            [("x:y", Some("z")), ("x", Some("y:z")), ("x", None), ("x", Some("None")), ("X", None)];
        for _ in 0..2 {
            assert_eq!(keys.map(|(a, b)| pair(&db, a, b)), [1, 2, 3, 4, 5]);
        }
        drop(pair_cache().invalidate(&("x".to_owned(), None)));
        assert_eq!(pair(&db, "x", None), 6);
    });
}

#[test]
fn every_borrowed_form_finds_its_owned_key() {
    #[cached(ttl = "5m", skip(db))]
    fn borrowed<'a>(
        db: &Db,
        (path, bytes): (&'a Path, &'a [u8]),
        words: &[&str],
        cow: Cow<'_, str>,
        nested: Option<(&'static str, &u32)>,
        mut numbers: Vec<u32>,
    ) -> u32 {
        numbers.clear();
        drop((path, bytes, words, cow, nested));
        db.load()
    }
    type Key = ((PathBuf, Vec<u8>), Vec<String>, String, Option<(String, u32)>, Vec<u32>);

    isolated_blocking(|| {
        let db = Db::default();
        let call = |words| {
            borrowed(&db, (Path::new("/a"), b"b"), words, "c".into(), Some(("d", &1)), vec![2, 3])
        };
        assert_eq!([call(&["a", "b"]), call(&["ab"]), call(&["a", "b"])], [1, 2, 1]);
        let cache: &Cache<Key, u32> = borrowed_cache();
        assert_eq!((cache.stats().local_hits, cache.stats().entries), (1, 2));
    });
}

#[test]
fn a_pattern_can_be_skipped() {
    struct State(Db);

    #[cached(ttl = "5m", skip(db))]
    fn handler(State(db): State, _: u8) -> u32 {
        db.load()
    }

    isolated_blocking(|| {
        let db = Db::default();
        assert_eq!([1, 1, 2].map(|id| handler(State(db.clone()), id)), [1, 1, 2]);
    });
}

#[test]
fn one_name_in_two_modules_is_two_caches() {
    mod a {
        #[seawall::cached(ttl = "5m")]
        pub(super) fn letter() -> char {
            'a'
        }
    }
    mod b {
        #[seawall::cached(ttl = "5m")]
        pub(super) fn letter() -> char {
            'b'
        }
    }

    assert_eq!([a::letter(), b::letter(), a::letter()], ['a', 'b', 'a']);
    let name = "attribute::keys::one_name_in_two_modules_is_two_caches::a::letter";
    assert_eq!(a::letter_cache().name(), name);
}
