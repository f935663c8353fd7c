//! Borrowed arguments that stand for an owned key, so that a hit builds nothing.
//!
//! Each hashes exactly as its key does. None is `Clone`, which keeps them clear of the blanket
//! implementation of [`AsKey`].

use crate::AsKey;

/// One argument.
#[derive(Hash)]
pub struct Part<'a, Q: ?Sized>(pub &'a Q);

impl<K, Q: AsKey<K> + ?Sized> AsKey<K> for Part<'_, Q> {
    #[inline]
    fn matches(&self, key: &K) -> bool {
        self.0.matches(key)
    }

    fn to_key(&self) -> K {
        self.0.to_key()
    }

    fn overwrite(&self, key: &mut K) {
        self.0.overwrite(key);
    }
}

/// An `Option` that borrows.
#[derive(Hash)]
pub struct Maybe<P>(pub Option<P>);

impl<K, P: AsKey<K>> AsKey<Option<K>> for Maybe<P> {
    #[inline]
    fn matches(&self, key: &Option<K>) -> bool {
        match (&self.0, key) {
            (Some(part), Some(key)) => part.matches(key),
            (part, key) => part.is_none() && key.is_none(),
        }
    }

    fn to_key(&self) -> Option<K> {
        self.0.as_ref().map(P::to_key)
    }

    fn overwrite(&self, key: &mut Option<K>) {
        match (&self.0, key) {
            (Some(part), Some(key)) => part.overwrite(key),
            (_, key) => *key = self.to_key(),
        }
    }
}

/// A list of borrowed strings.
#[derive(Hash)]
pub struct Strs<'a>(pub &'a [&'a str]);

impl AsKey<Vec<String>> for Strs<'_> {
    #[inline]
    fn matches(&self, key: &Vec<String>) -> bool {
        self.0 == key
    }

    fn to_key(&self) -> Vec<String> {
        self.0.iter().map(|&text| text.into()).collect()
    }
}

/// A tuple of parts.
#[derive(Hash)]
pub struct Parts<T>(pub T);

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$(($at:tt $P:ident $K:ident))*] $next:tt $($rest:tt)*) => {
        tuples!(@one $(($at $P $K))* $next);
        tuples!([$(($at $P $K))* $next] $($rest)*);
    };
    (@one $(($at:tt $P:ident $K:ident))*) => {
        impl<$($K, $P: AsKey<$K>),*> AsKey<($($K,)*)> for Parts<($($P,)*)> {
            #[inline]
            fn matches(&self, key: &($($K,)*)) -> bool {
                $(self.0.$at.matches(&key.$at))&&*
            }

            fn to_key(&self) -> ($($K,)*) {
                ($(self.0.$at.to_key(),)*)
            }

            fn overwrite(&self, key: &mut ($($K,)*)) {
                $(self.0.$at.overwrite(&mut key.$at);)*
            }
        }
    };
}

tuples!([] (0 P0 K0) (1 P1 K1) (2 P2 K2) (3 P3 K3) (4 P4 K4) (5 P5 K5) (6 P6 K6) (7 P7 K7)
    (8 P8 K8) (9 P9 K9) (10 P10 K10) (11 P11 K11));
