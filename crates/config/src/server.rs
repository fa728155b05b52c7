//! How the server is reached and by whom, and whom it tells of backfills.

use std::net::IpAddr;

use http::header::HeaderName;
use infill_core::catalog::{Occasion, Subscription};
use infill_wire::{Role, spelled_enum};
use ipnet::IpNet;
use url::Url;

#[derive(Clone, Debug, Default)]
pub struct Server {
    /// The address that people use.
    pub url: Option<Url>,
    /// In lower case, with that of `url`.
    pub hosts: Vec<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub sso: Option<Sso>,
}

#[derive(Clone, Debug)]
pub struct Sso {
    pub user_header: HeaderName,
    pub groups_header: Option<HeaderName>,
    pub operators: Vec<glob::Pattern>,
    pub viewers: Vec<glob::Pattern>,
}

spelled_enum! {
    WebhookFormat { Json = "json", Slack = "slack" }
}

#[derive(Clone, Debug)]
pub struct Webhook {
    pub name: String,
    pub url: Url,
    pub format: WebhookFormat,
    pub secret: Option<String>,
    pub on: Vec<Occasion>,
}

impl Webhook {
    pub(crate) fn subscription(&self) -> Subscription {
        Subscription { webhook: self.name.clone(), on: self.on.clone() }
    }
}

impl Server {
    /// Others may reach it through a proxy, so it needs sign-in even on loopback.
    pub fn is_shared(&self) -> bool {
        !self.trusted_proxies.is_empty() || self.hosts.iter().any(|host| !is_loopback(host))
    }

    pub fn trusts(&self, peer: IpAddr) -> bool {
        self.trusted_proxies.iter().any(|network| network.contains(&peer.to_canonical()))
    }
}

pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

impl Sso {
    pub fn role_of(&self, user: &str, groups: &[&str]) -> Option<Role> {
        let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        // A user cannot pass for a group by being named like one.
        let matches = |pattern: &glob::Pattern| match pattern.as_str().starts_with("group:") {
            true => {
                groups.iter().any(|group| pattern.matches_with(&format!("group:{group}"), options))
            }
            false => pattern.matches_with(user, options),
        };
        let roles = [(Role::Operator, &self.operators), (Role::Viewer, &self.viewers)];
        roles.into_iter().find(|(_, patterns)| patterns.iter().any(matches)).map(|(role, _)| role)
    }
}

/// `None` unless `text` is an `http://` or `https://` address.
pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
