//! The settings of the server: its addresses, single sign-on and webhooks.

use std::net::IpAddr;

use http::header::HeaderName;
use infill_core::catalog::{Subscription, WebhookEvent};
use infill_wire::{Role, spelled_enum};
use ipnet::IpNet;
use url::Url;

/// The `[server]` table.
#[derive(Clone, Debug, Default)]
pub struct ServerSettings {
    /// The public address, at which people open the dashboard.
    pub url: Option<Url>,
    /// The host names that the server answers to, in lower case. They include the host of `url`.
    pub hosts: Vec<String>,
    /// The networks whose forwarding and sign-in headers are believed.
    pub trusted_proxies: Vec<IpNet>,
    pub sso: Option<SsoSettings>,
}

/// Single sign-on, in which a trusted proxy signs people in and names them in headers.
#[derive(Clone, Debug)]
pub struct SsoSettings {
    pub user_header: HeaderName,
    pub groups_header: Option<HeaderName>,
    /// Globs of the users, or with `group:` in front of the groups, that have the operator role.
    pub operators: Vec<glob::Pattern>,
    /// Globs of the same kind for the viewer role.
    pub viewers: Vec<glob::Pattern>,
}

spelled_enum! {
    WebhookFormat { Json = "json", Slack = "slack" }
}

/// An address to notify when a backfill ends or pauses itself.
#[derive(Clone, Debug)]
pub struct Webhook {
    pub name: String,
    pub url: Url,
    pub format: WebhookFormat,
    /// The key with which each request is signed.
    pub secret: Option<String>,
    /// The events that it is notified of.
    pub on: Vec<WebhookEvent>,
}

impl Webhook {
    /// The part of the webhook that the core and the store may know, which holds no secret.
    pub(crate) fn subscription(&self) -> Subscription {
        Subscription { webhook: self.name.clone(), on: self.on.clone() }
    }
}

impl ServerSettings {
    /// Whether other people may reach the server through a proxy, in which case it needs sign-in
    /// even on a loopback address.
    pub fn is_shared(&self) -> bool {
        !self.trusted_proxies.is_empty() || self.hosts.iter().any(|host| !is_loopback(host))
    }

    /// Whether `peer` is one of the trusted proxies.
    pub fn is_trusted_proxy(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&peer.to_canonical()))
    }
}

/// Whether a host name or address means this machine. An IPv6 address may be in brackets.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

impl SsoSettings {
    /// The highest role that the user or any of their groups has, or `None` if they have no access.
    pub fn role_of(&self, user: &str, groups: &[&str]) -> Option<Role> {
        let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        // A `group:` pattern is never tried on the user's name, so that a user cannot pass for a
        // group by being named like one.
        let matches = |pattern: &glob::Pattern| {
            if pattern.as_str().starts_with("group:") {
                groups.iter().any(|group| pattern.matches_with(&format!("group:{group}"), options))
            } else {
                pattern.matches_with(user, options)
            }
        };
        let roles = [(Role::Operator, &self.operators), (Role::Viewer, &self.viewers)];
        roles.into_iter().find(|(_, patterns)| patterns.iter().any(matches)).map(|(role, _)| role)
    }
}

/// `None` unless `text` is an `http://` or `https://` address.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
