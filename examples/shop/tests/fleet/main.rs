//! The shop from outside: separate processes, driven over HTTP.

mod defences;
mod extras;
mod interface;
mod rig;
