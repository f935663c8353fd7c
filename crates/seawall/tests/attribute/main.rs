//! The attributes, as users write them. Pedantic lints are on: generated code must not trip them.

#![warn(clippy::pedantic, unused_qualifications, unreachable_pub)]
#![allow(
    clippy::needless_pass_by_value,
    reason = "owned arguments are among the shapes under test"
)]
#![allow(clippy::unused_async, clippy::unnecessary_wraps, reason = "bodies stand in for real work")]

mod batches;
mod cost;
mod failures;
mod keys;
mod methods;
mod options;
mod shapes;
#[cfg(feature = "sqlx")]
mod sqlx_outages;
mod support;
mod writes;
