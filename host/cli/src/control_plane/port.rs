//! A loopback port that stays ours until a child process has bound it, and across its restarts.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ranges from which Linux and macOS hand out ports, so no outgoing connection or
/// listener on port 0 can take one of these by chance.
const CANDIDATES: Range<u16> = 20_000..30_000;
const ATTEMPTS: usize = 1_000;

pub struct Port {
    pub number: u16,
    /// The UDP port of the same number is the lock between launchers. The kernel frees it however
    /// this process ends.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        (0..ATTEMPTS)
            .find_map(|_| Self::claim(rand::random_range(CANDIDATES)))
            .with_context(|| format!("no loopback port is free in {CANDIDATES:?}"))
    }

    fn claim(number: u16) -> Option<Self> {
        let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _claim: claim })
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.number)
    }
}
