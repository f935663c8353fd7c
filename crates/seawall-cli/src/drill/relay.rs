//! A loopback relay to Redis that the drill can cut, so an outage touches no other client.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::redis::Redis;

pub struct Relay {
    pub url: String,
    is_cut: watch::Sender<bool>,
}

impl Relay {
    /// To the one primary of a Redis that is no Cluster. It stops when dropped.
    pub async fn start(redis: &Redis) -> Result<Self> {
        let primary = redis.link.primaries().pop().context("Redis has no primary")?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = reroute(&redis.url, &primary.0, listener.local_addr()?.port());
        let (is_cut, watched) = watch::channel(false);
        tokio::spawn(serve(listener, primary, watched));
        Ok(Self { url, is_cut })
    }

    /// While cut, every connection is closed, and so is each new one.
    pub fn cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

async fn serve(listener: TcpListener, primary: (String, u16), mut is_cut: watch::Receiver<bool>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Ok((client, _)) = listener.accept() => if !*is_cut.borrow() {
                connections.spawn(carry(client, primary.clone()));
            },
            changed = is_cut.changed() => match changed {
                Ok(()) => connections.shutdown().await,
                Err(_) => return,
            },
        }
    }
}

async fn carry(mut client: TcpStream, primary: (String, u16)) -> std::io::Result<()> {
    let mut server = TcpStream::connect(primary).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// A valid Redis URL, with the same login, database and certificates, for the relay's port.
fn reroute(url: &str, primary_host: &str, port: u16) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let scheme = scheme.to_ascii_lowercase();
    let (login, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
    let (place, options) = rest.split_once('?').unwrap_or((rest, ""));
    let (scheme, before_db) = scheme.strip_suffix("+sentinel").map_or((&*scheme, 1), |it| (it, 2));
    let db = place.split('/').nth(before_db).unwrap_or_default();
    let mut options: Vec<_> =
        options.split('&').filter(|it| !it.starts_with("sentinel_")).collect();
    let name = format!("tls_name={primary_host}");
    if scheme == "rediss" && !options.iter().any(|it| it.starts_with("tls_name=")) {
        options.push(&name);
    }
    format!("{scheme}://{login}127.0.0.1:{port}/{db}?{}", options.join("&"))
}

#[test]
fn a_rerouted_url_keeps_all_but_the_way_to_the_server() {
    for (url, rerouted) in [
        ("redis://cache", "redis://127.0.0.1:9/?"),
        ("rediss://u:p@cache:1/2?ca_file=/a", "rediss://u:p@127.0.0.1:9/2?ca_file=/a&tls_name=db"),
        ("redis+sentinel://:p@a,b/main/3?sentinel_password=s", "redis://:p@127.0.0.1:9/3?"),
    ] {
        assert_eq!(reroute(url, "db", 9), rerouted);
    }
}
