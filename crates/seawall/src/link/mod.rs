//! Connections to Redis.

mod address;
mod tls;
mod url;

pub(crate) use url::RedisUrl;
