//! Loopback ports that stay ours from the moment they are chosen, and across restarts.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ephemeral ranges of Linux and macOS, so no outgoing connection lands on one.
const CANDIDATES: Range<u16> = 15_000..30_000;

pub struct Port {
    pub number: u16,
    /// The UDP port of the same number is a lock between test processes that dies with its holder.
    _lock: UdpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        (0..1000)
            .find_map(|_| Self::try_reserve(fastrand::u16(CANDIDATES)))
            .expect("no free port on 127.0.0.1")
    }

    fn try_reserve(number: u16) -> Option<Self> {
        let _lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _lock })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address())
    }
}
