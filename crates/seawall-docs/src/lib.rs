//! The examples in the README and under `docs/`, as doctests. `build.rs` lists the pages.

pub mod rehearsal;
pub mod shop;

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/examples.rs"));
