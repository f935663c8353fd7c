//! Warm-up, pins, hot keys, degradation and telemetry.

mod fleet;
mod hot_keys;
mod pins;
mod support;
mod telemetry;
mod warm;
