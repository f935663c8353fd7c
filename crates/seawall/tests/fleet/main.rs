//! Several handles as the nodes of one fleet, on real Redis servers, through the typed API.

#![cfg(feature = "tls")]

mod access;
mod ages;
mod cluster;
mod convoys;
mod costs;
mod failover;
mod history;
mod invalidation;
mod leases;
mod lifetimes;
mod limits;
mod outages;
mod records;
mod sharing;
mod support;
mod traffic;
