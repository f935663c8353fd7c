//! Real servers and faulty links for Seawall's tests.
//!
//! Every server listens on a free loopback port and stops when it is dropped or the test process
//! dies. Helpers block, and panic with the cause when they fail. They need no runtime.
//!
//! The variable `TEST_REDIS_SERVER` names the Redis or Valkey binary; the default is
//! `redis-server` on the `PATH`.

mod certificates;
mod cluster;
mod mariadb;
mod port;
mod postgres;
mod process;
mod proxy;
mod redis;
mod requests;
mod sentinel;
mod wait;

pub use self::certificates::Certificates;
pub use self::cluster::Cluster;
pub use self::mariadb::MariaDb;
pub use self::port::Port;
pub use self::postgres::Postgres;
pub use self::proxy::{Mode, Proxy};
pub use self::redis::{Redis, RedisBuilder};
pub use self::sentinel::Sentinel;
pub use self::wait::{eventually, eventually_blocking};
