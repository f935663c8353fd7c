//! Several handles as the nodes of one fleet, on real Redis servers, through the typed API.

#![cfg(feature = "tls")]

mod sharing;
mod support;
