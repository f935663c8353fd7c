//! A `static` with one value for each instantiation of the function that holds it.

use std::any::{Any, TypeId};
use std::sync::OnceLock;

/// A list that only grows. Most functions have one instantiation, which is found without a pointer.
pub struct Slot<T> {
    first: OnceLock<(TypeId, T)>,
    rest: OnceLock<Box<Self>>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Slot<T> {
    /// An empty one.
    pub const fn new() -> Self {
        Self { first: OnceLock::new(), rest: OnceLock::new() }
    }

    /// The value that `make` makes. A closure's type differs with every generic parameter around it,
    /// even those of an `impl` block that the attribute cannot see.
    #[inline]
    pub fn get<F: FnOnce() -> T>(&self, make: F) -> &T {
        match self.first.get() {
            Some((id, value)) if *id == typeid::of::<F>() => value,
            _ => self.find(make),
        }
    }

    #[inline(never)]
    fn find<F: FnOnce() -> T>(&self, make: F) -> &T {
        let wanted = typeid::of::<F>();
        let slots = || {
            std::iter::successors(Some(self), |slot| {
                slot.first.get().map(|_| &**slot.rest.get_or_init(Box::default))
            })
        };
        if let Some((_, value)) =
            slots().filter_map(|slot| slot.first.get()).find(|(id, _)| *id == wanted)
        {
            return value;
        }
        // Made outside the lock: options are the user's code, and may call cached functions.
        let mut new = Some((wanted, make()));
        let mut slot = self;
        loop {
            let (id, value) = slot.first.get_or_init(|| new.take().expect("it is placed once"));
            if *id == wanted {
                return value;
            }
            slot = slot.rest.get_or_init(Box::default);
        }
    }
}

/// A [`Slot`] for a type that a `static` cannot name.
#[derive(Default)]
pub struct AnySlot(Slot<Box<dyn Any + Send + Sync>>);

impl AnySlot {
    /// An empty one.
    pub const fn new() -> Self {
        Self(Slot::new())
    }

    /// The value that `make` makes.
    #[inline]
    pub fn get<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get(|| Box::new(make())).downcast_ref().expect("a closure makes one type")
    }
}
