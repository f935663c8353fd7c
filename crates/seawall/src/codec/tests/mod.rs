//! The codec, through its own interface.

mod damage;
mod keys;
mod shapes;
mod values;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Codec;

const LIMIT: u64 = 16 << 20;

trait Data: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Data for T {}

fn codec<V: Data>() -> Codec<(), V> {
    Codec::new()
}

/// What a build whose type is `New` makes of a value stored by another. `None` is a miss.
fn read_as<Old: Data, New: Data>(value: &Old) -> Option<New> {
    let (old, new) = (codec::<Old>(), codec::<New>());
    let stored = old.encode(value, LIMIT).unwrap();
    (old.fingerprint() == new.fingerprint())
        .then(|| new.decode(&stored.bytes, stored.compressed, LIMIT).ok())
        .flatten()
}

/// Declares types with the derives that these tests need.
macro_rules! data {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $item
    )*};
}
use data;
