//! Runs the `seawall` binary as a user would. Tests check counts, never timings.

mod command;
mod doctor;
mod drill;
mod fleet;
mod habits;
mod own_database;
mod trace;
