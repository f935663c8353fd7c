//! Showing a stored value to a person, without its type.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;

use super::{Codec, CodecError, compress, unpack};

const MOST_BYTES: u64 = 500 << 20;

impl<K, V> Codec<K, V> {
    pub(crate) fn is_sealed(&self) -> bool {
        self.shape.is_partial
    }
}

/// What JSON cannot hold, such as a map's number key or NaN, becomes text. A map with compound
/// keys becomes a list of pairs.
pub(crate) fn as_json(bytes: &[u8], compressed: bool, is_sealed: bool) -> Result<Json, CodecError> {
    if compressed {
        return as_json(&compress::decompress(bytes, MOST_BYTES)?, false, is_sealed);
    }
    Ok(match unpack::<Shown>(bytes)?.0 {
        Json::Array(mut sealed) if is_sealed && sealed.len() == 2 => sealed.swap_remove(0),
        value => value,
    })
}

struct Shown(Json);

impl<'de> Deserialize<'de> for Shown {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Anything).map(Self)
    }
}

struct Anything;

macro_rules! visit {
    ($($method:ident($value:ident: $type:ty) => $json:expr;)*) => {$(
        fn $method<E>(self, $value: $type) -> Result<Json, E> {
            Ok($json.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Anything {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(value: bool) => value;
        visit_i64(value: i64) => value;
        visit_u64(value: u64) => value;
        visit_i128(value: i128) => value.to_string();
        visit_u128(value: u128) => value.to_string();
        visit_f64(value: f64) => if value.is_finite() { Json::from(value) } else { value.to_string().into() };
        visit_str(value: &str) => value;
        visit_bytes(value: &[u8]) => value;
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Json, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        std::iter::from_fn(|| items.next_element::<Shown>().transpose())
            .map(|it| Ok(it?.0))
            .collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Json, A::Error> {
        let mut pairs = Vec::new();
        while let Some((Shown(key), Shown(value))) = entries.next_entry()? {
            pairs.push([key, value]);
        }
        // As text, a key inside a key would have its quotes escaped again at each level.
        if pairs.iter().any(|[key, _]| key.is_array() || key.is_object()) {
            return Ok(pairs.into());
        }
        let name = |key: Json| key.as_str().map_or_else(|| key.to_string(), Into::into);
        Ok(pairs.into_iter().map(|[key, value]| (name(key), value)).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::Serialize;
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;

    fn shown<V: Serialize + DeserializeOwned>(value: V) -> Json {
        let codec = Codec::<u8, V>::new();
        let payload = codec.encode(&value, u64::MAX).unwrap();
        as_json(&payload.bytes, payload.compressed, codec.is_sealed()).unwrap()
    }

    #[test]
    fn keys_inside_keys_take_linear_space() {
        let bytes = [&[0x81; 100][..], b"\xa1k", &[0; 100]].concat();
        assert!(as_json(&bytes, false, false).unwrap().to_string().len() < 1_000);
        assert_eq!(shown(BTreeMap::from([((1, 2), 3)])), json!([[[1, 2], 3]]));
    }

    #[test]
    fn any_value_can_be_shown() {
        let odd = (BTreeMap::from([(-1, f64::NAN)]), u128::MAX, Some(None::<u8>));
        assert_eq!(shown(odd), json!([{"-1": "NaN"}, u128::MAX.to_string(), null]));
        assert_eq!(shown(json!({"sealed": [1]})), json!({"sealed": [1]}));
        assert_eq!(shown("compressed ".repeat(999)), json!("compressed ".repeat(999)));
    }
}
