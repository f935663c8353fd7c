//! Filters and the miss budget, on real Redis.

mod attributes;
mod budget;
mod floods;
mod outages;
mod rebuilds;
mod rig;
mod set_up;
mod sharing;
mod writes;
