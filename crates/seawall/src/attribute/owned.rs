//! Borrowed arguments, copied for a load that outlives its call.

use std::borrow::Borrow;

/// What a `background` load asks of a borrowed argument.
#[diagnostic::on_unimplemented(
    message = "a `background` load outlives its call, so it needs its own copy of `{Self}`",
    note = "derive `Clone` for it, or take it in an `Arc` (`self: &Arc<Self>` works too)"
)]
pub trait Detach {
    /// Its owned form.
    type Copy: Borrow<Self>;

    /// Copies it.
    fn detach(&self) -> Self::Copy;
}

#[diagnostic::do_not_recommend]
impl<T: ToOwned + ?Sized> Detach for T {
    type Copy = T::Owned;

    fn detach(&self) -> T::Owned {
        self.to_owned()
    }
}

/// A copy that lends itself as the `&T` that the function's body expects.
pub struct Owned<T: Detach + ?Sized>(T::Copy);

impl<T: Detach + ?Sized> Owned<T> {
    /// Copies the argument.
    pub fn new(argument: &T) -> Self {
        Self(argument.detach())
    }

    /// Lends it.
    pub fn get(&self) -> &T {
        self.0.borrow()
    }
}

impl<T: Detach + ?Sized> Clone for Owned<T> {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}
