//! The attributes of the `seawall` crate.
