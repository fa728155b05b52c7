//! What a request says about its sender. Anyone can write any header, so those that a proxy adds count
//! only when the request comes from a trusted proxy.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, header};
use infill_config::{ServerSettings, is_loopback};

const SESSION_COOKIE: &str = "infill_session";
/// Each session cookie costs a read of the store, so no more than this many are tried.
const MAX_SESSION_COOKIES: usize = 8;

/// The sender of one request.
#[derive(Clone)]
pub struct Client {
    headers: HeaderMap,
    /// The other end of the connection, which may be a proxy.
    peer: IpAddr,
}

impl Client {
    pub fn of(request: &Parts) -> Self {
        let peer = request
            .extensions
            .get::<ConnectInfo<SocketAddr>>()
            .map(|ConnectInfo(peer)| peer.ip().to_canonical());
        Self {
            headers: request.headers.clone(),
            peer: peer.unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        }
    }

    fn header_values(
        &self,
        name: impl header::AsHeaderName,
    ) -> impl DoubleEndedIterator<Item = &str> {
        self.headers
            .get_all(name)
            .into_iter()
            .map(|value| str::from_utf8(value.as_bytes()).unwrap_or_default())
    }

    /// The client's own address, as far as it can be believed.
    ///
    /// Each proxy appends its peer to `X-Forwarded-For`. So the list is read from its end, and only up to
    /// the first address that is not a trusted proxy's, since that sender may have made up the rest.
    pub fn address(&self, server: &ServerSettings) -> IpAddr {
        let mut earlier_hops =
            self.header_values("x-forwarded-for").flat_map(|list| list.split(',')).rev();
        let mut address = self.peer;
        while server.is_trusted_proxy(address)
            && let Some(Ok(hop)) = earlier_hops.next().map(|hop| hop.trim().parse::<IpAddr>())
        {
            address = hop.to_canonical();
        }
        address
    }

    pub fn bearer_token(&self) -> Option<&str> {
        let (scheme, token) = self.header_values(header::AUTHORIZATION).next()?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then_some(token)
    }

    /// The name under which this server keeps its session. A browser shares cookies among all the
    /// ports of a host, so the port is part of it.
    pub fn own_cookie_name(&self) -> String {
        let authority = self.header_values(header::HOST).next().map(Authority::try_from);
        match authority.and_then(|authority| authority.ok()?.port_u16()) {
            Some(port) => format!("{SESSION_COOKIE}_{port}"),
            None => SESSION_COOKIE.to_owned(),
        }
    }

    fn cookies(&self) -> impl Iterator<Item = (&str, &str)> {
        let cookies = self.header_values(header::COOKIE).flat_map(|list| list.split(';'));
        cookies.filter_map(|cookie| cookie.trim().split_once('='))
    }

    pub fn has_own_cookie(&self) -> bool {
        let own = self.own_cookie_name();
        self.cookies().any(|(name, _)| name == own)
    }

    /// The values of the session cookies, with this server's own first. Those of other ports count
    /// too, since a server there may use the same store.
    pub fn session_cookies(&self) -> Vec<&str> {
        let own = self.own_cookie_name();
        let mut sessions: Vec<(&str, &str)> =
            self.cookies().filter(|(name, _)| name.starts_with(SESSION_COOKIE)).collect();
        sessions.sort_by_key(|(name, _)| *name != own);
        sessions.into_iter().take(MAX_SESSION_COOKIES).map(|(_, value)| value).collect()
    }

    /// The value of a header that a trusted proxy has set. A header that comes twice counts as absent,
    /// because that happens when a proxy adds its value to one that the client made up.
    pub fn proxy_header(&self, server: &ServerSettings, name: &HeaderName) -> Option<&str> {
        let mut header_values =
            self.header_values(name).filter(|_| server.is_trusted_proxy(self.peer));
        header_values
            .next()
            .map(str::trim)
            .filter(|value| !value.is_empty() && header_values.next().is_none())
    }

    /// Decides whether the session's cookie is `Secure`. A client that falsely claims HTTPS harms only
    /// itself, so these headers are believed from anyone.
    pub fn uses_https(&self) -> bool {
        self.header_values(header::ORIGIN)
            .chain(self.header_values("x-forwarded-proto"))
            .any(|value| value.starts_with("https"))
    }

    pub fn wants_a_page(&self) -> bool {
        self.header_values(header::ACCEPT).any(|types| types.contains("text/html"))
    }

    /// Whether the request names this server by a name that is really its own. In DNS rebinding, a hostile
    /// page reaches this server under a name that the page's author controls.
    pub fn has_known_host(&self, server: &ServerSettings, is_open: bool) -> bool {
        let Some(Ok(authority)) = self.header_values(header::HOST).next().map(Authority::try_from)
        else {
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
