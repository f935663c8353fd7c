//! One process, no Redis. Time is a manual clock and futures are polled by hand, so every test runs
//! the same way each time.

mod ages;
mod batches;
mod bounds;
mod executors;
mod failures;
mod guard;
mod handles;
mod invalidation;
mod nesting;
mod rig;
mod stale;
