//! Reads the tables `[server]` and `[webhooks]`.

use std::net::IpAddr;

use infill_core::catalog::WebhookEvent;
use infill_wire::Result;
use ipnet::IpNet;
use url::Url;

use super::document::{Setting, Table};
use super::schema;
use crate::{ServerSettings, SsoSettings, Webhook, WebhookFormat};

pub fn read(root: &Table) -> Result<ServerSettings> {
    let table = root.subtable("server", schema::SERVER)?;
    let url = table.read("url", |value| {
        let url = crate::parse_url(&value.text()?).filter(|url| url.path() == "/");
        url.ok_or_else(|| {
            value.expected("an address with no path, such as \"https://infill.example.com\"")
        })
    })?;
    let mut hosts = table.list("hosts", |value| match value.text()?.trim().to_lowercase() {
        host if host.contains(['/', ':', '*']) => {
            Err(value.expected("names with no scheme, port or `*`"))
        }
        host => Ok(host),
    })?;
    hosts.extend(url.as_ref().and_then(Url::host_str).map(str::to_owned));
    let trusted_proxies = table.list("trusted_proxies", read_network)?;
    let sso = table.read("sso", |value| match trusted_proxies[..] {
        [] => Err(value.error(
            "needs `trusted_proxies` in [server], since anyone else could send its headers",
        )),
        _ => read_sso(value),
    })?;
    Ok(ServerSettings { url, hosts, trusted_proxies, sso })
}

/// Reads a network in CIDR notation, or a single address.
fn read_network(setting: Setting) -> Result<IpNet> {
    let text = setting.text()?;
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    match network {
        Ok(network) if network.prefix_len() > 0 => Ok(network),
        Ok(_) => {
            Err(setting.error("would trust everyone; give the proxy's own address or network"))
        }
        Err(_) => Err(setting.expected("addresses or networks, such as \"10.0.0.0/8\"")),
    }
}

fn read_sso(setting: Setting) -> Result<SsoSettings> {
    let table = setting.table(schema::SSO)?;
    let header = |key: &str| {
        table.read(key, |value| {
            value.text()?.trim().parse().map_err(|_| value.expected("a header's name"))
        })
    };
    let viewers = table.get("viewers").map(|_| table.list("viewers", read_glob)).transpose()?;
    Ok(SsoSettings {
        user_header: header("user_header")?.ok_or_else(|| {
            setting.error("has no `user_header`; name one, such as \"X-Forwarded-User\"")
        })?,
        groups_header: header("groups_header")?,
        operators: table.list("operators", read_glob)?,
        viewers: viewers.unwrap_or_else(|| glob::Pattern::new("*").into_iter().collect()),
    })
}

pub fn read_glob(setting: Setting) -> Result<glob::Pattern> {
    glob::Pattern::new(setting.text()?.trim()).map_err(|_| setting.expected("names or globs"))
}

pub fn read_webhooks(root: &Table) -> Result<Vec<Webhook>> {
    let entries = root.read("webhooks", |value| value.entries())?.unwrap_or_default();
    entries
        .into_iter()
        .filter_map(|(name, setting)| read_webhook(name, setting).transpose())
        .collect()
}

/// Returns `None` if the `url` is empty. That lets `${HOOK:-}` turn a webhook off on a machine
/// without the variable.
fn read_webhook(name: &str, setting: Setting) -> Result<Option<Webhook>> {
    let table = setting.table(schema::WEBHOOK)?;
    let url = table.get("url").ok_or_else(|| setting.error("has no `url`; add one"))?;
    let format =
        table.read("format", |value| value.parsed(str::parse))?.unwrap_or(WebhookFormat::Json);
    let secret =
        table.read("secret", |value| value.private_text())?.filter(|secret| !secret.is_empty());
    let on =
        table.get("on").map(|_| table.list("on", |value| value.parsed(str::parse))).transpose()?;
    let address = url.private_text()?;
    if address.trim().is_empty() {
        return Ok(None);
    }
    // Whoever has a Slack webhook's address can post with it, so that is a secret too.
    secret
        .iter()
        .chain((format == WebhookFormat::Slack).then_some(&address))
        .for_each(|secret| setting.file.secrets.declare(secret));
    let url =
        crate::parse_url(&address).ok_or_else(|| url.expected("an http:// or https:// address"))?;
    Ok(Some(Webhook {
        name: name.to_owned(),
        url,
        format,
        secret,
        on: on.unwrap_or(WebhookEvent::DEFAULTS.to_vec()),
    }))
}
