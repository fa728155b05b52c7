//! What a request says of its sender. Forwarded headers count only from a trusted proxy.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, header};

use crate::catalog::{Server, is_loopback};

pub const COOKIE: &str = "infill_session";

#[derive(Clone)]
pub struct Client {
    headers: HeaderMap,
    peer: IpAddr,
}

impl Client {
    pub fn of(request: &Parts) -> Self {
        let peer =
            request.extensions.get::<ConnectInfo<SocketAddr>>().map(|it| it.0.ip().to_canonical());
        Self {
            headers: request.headers.clone(),
            peer: peer.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        }
    }

    fn values(&self, name: impl header::AsHeaderName) -> impl DoubleEndedIterator<Item = &str> {
        self.headers
            .get_all(name)
            .into_iter()
            .map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default())
    }

    /// Each proxy adds its own peer at the end, so what comes before an untrusted one may be made up.
    pub fn address(&self, server: &Server) -> IpAddr {
        let mut earlier = self.values("x-forwarded-for").flat_map(|list| list.split(',')).rev();
        let mut address = self.peer;
        while server.trusts(address)
            && let Some(Ok(hop)) = earlier.next().map(|hop| hop.trim().parse::<IpAddr>())
        {
            address = hop.to_canonical();
        }
        address
    }

    pub fn bearer(&self) -> Option<&str> {
        let (scheme, token) = self.values(header::AUTHORIZATION).next()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }

    pub fn cookie(&self) -> Option<&str> {
        let mut cookies = self.values(header::COOKIE).flat_map(|list| list.split(';'));
        cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE)?.strip_prefix('='))
    }

    /// `None` also if it comes twice, as it does when a proxy adds to the client's own.
    pub fn vouched(&self, server: &Server, name: &HeaderName) -> Option<&str> {
        let mut values = self.values(name).filter(|_| server.trusts(self.peer));
        values.next().map(str::trim).filter(|value| !value.is_empty() && values.next().is_none())
    }

    /// Only a wrong "no" would do harm, so anyone is believed.
    pub fn uses_https(&self) -> bool {
        self.values(header::ORIGIN)
            .chain(self.values("x-forwarded-proto"))
            .any(|it| it.starts_with("https"))
    }

    pub fn wants_a_page(&self) -> bool {
        self.values(header::ACCEPT).any(|types| types.contains("text/html"))
    }

    /// DNS rebinding brings a page here under a name that its author controls.
    pub fn has_known_host(&self, server: &Server, is_open: bool) -> bool {
        let Some(Ok(authority)) = self.values(header::HOST).next().map(Authority::try_from) else {
            return false;
        };
        let host = authority.host().to_lowercase();
        let is_this_machine = || {
            host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || rustix::system::uname().nodename().to_string_lossy().eq_ignore_ascii_case(&host)
        };
        is_loopback(&host) || (!is_open && (server.hosts.contains(&host) || is_this_machine()))
    }
}
