//! Ports for servers that must be told theirs in advance. The benchmarks use this file too.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};

use tokio::net::TcpSocket;

/// A loopback port that the system gives to nobody else for as long as this lives.
///
/// A port that is found free and then released can be taken by another test before its server
/// starts, or while that server restarts. So the port stays bound here, by a socket that never
/// listens. Linux still lets a server listen on it, provided that both sockets set `SO_REUSEADDR`,
/// as all the servers in these tests do. While no server listens, connections are refused.
pub struct ReservedPort {
    socket: TcpSocket,
}

impl ReservedPort {
    pub fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self { socket }
    }

    pub fn address(&self) -> SocketAddr {
        self.socket.local_addr().unwrap()
    }

    pub fn has_listener(&self) -> bool {
        TcpStream::connect(self.address()).is_ok()
    }
}

/// Prints the port's number alone.
impl fmt::Display for ReservedPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().port().fmt(f)
    }
}
