//! Ports that stay ours while their server is down.

use std::net::{Ipv4Addr, UdpSocket};

use tokio::net::TcpSocket;

/// A Cluster node also listens this far above its port.
const BUS_OFFSET: u16 = 10_000;

/// A free loopback TCP port, which no other test takes until this is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is a lock that works across processes and dies with ours.
    _lock: UdpSocket,
}

impl Port {
    /// Picks one below the range that the system gives to outgoing connections.
    pub fn reserve() -> Self {
        let attempt = |_| {
            let number = fastrand::u16(12_000..12_000 + BUS_OFFSET);
            let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            (is_free(number) && is_free(number + BUS_OFFSET)).then_some(Self { number, _lock })
        };
        (0..1000).find_map(attempt).expect("no free loopback port")
    }

    /// The port's number.
    pub fn number(&self) -> u16 {
        self.number
    }
}

/// Binds without listening, so a copy held by a forked child cannot get in the server's way.
fn is_free(port: u16) -> bool {
    let bound = TcpSocket::new_v4().and_then(|socket| {
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv4Addr::LOCALHOST, port).into())
    });
    bound.is_ok()
}
