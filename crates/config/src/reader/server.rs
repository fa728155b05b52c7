//! The tables `[server]` and `[webhooks]`.

use std::net::IpAddr;

use infill_core::catalog::Occasion;
use infill_wire::Result;
use ipnet::IpNet;
use url::Url;

use super::document::{Node, Table};
use super::reference;
use crate::{Server, Sso, Webhook, WebhookFormat};

pub fn read(root: &Table) -> Result<Server> {
    let table = root.subtable("server", reference::SERVER)?;
    let url = table.read("url", |it| {
        let url = crate::parse_url(&it.text()?).filter(|url| url.path() == "/");
        url.ok_or_else(|| {
            it.expected("an address with no path, such as \"https://infill.example.com\"")
        })
    })?;
    let mut hosts = table.list("hosts", |it| match it.text()?.trim().to_lowercase() {
        host if host.contains(['/', ':', '*']) => {
            Err(it.expected("names with no scheme, port or `*`"))
        }
        host => Ok(host),
    })?;
    hosts.extend(url.as_ref().and_then(Url::host_str).map(str::to_owned));
    let trusted_proxies = table.list("trusted_proxies", read_network)?;
    let sso = table.read("sso", |it| match trusted_proxies[..] {
        [] => Err(it.error(
            "needs `trusted_proxies` in [server], since anyone else could send its headers",
        )),
        _ => read_sso(it),
    })?;
    Ok(Server { url, hosts, trusted_proxies, sso })
}

fn read_network(node: Node) -> Result<IpNet> {
    let text = node.text()?;
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    match network {
        Ok(network) if network.prefix_len() > 0 => Ok(network),
        Ok(_) => Err(node.error("would trust everyone; give the proxy's own address or network")),
        Err(_) => Err(node.expected("addresses or networks, such as \"10.0.0.0/8\"")),
    }
}

fn read_sso(node: Node) -> Result<Sso> {
    let table = node.table(reference::SSO)?;
    let header = |key: &str| {
        table.read(key, |it| it.text()?.trim().parse().map_err(|_| it.expected("a header's name")))
    };
    let viewers = table.get("viewers").map(|_| table.list("viewers", read_glob)).transpose()?;
    Ok(Sso {
        user_header: header("user_header")?.ok_or_else(|| {
            node.error("has no `user_header`; name one, such as \"X-Forwarded-User\"")
        })?,
        groups_header: header("groups_header")?,
        operators: table.list("operators", read_glob)?,
        viewers: viewers.unwrap_or_else(|| glob::Pattern::new("*").into_iter().collect()),
    })
}

pub fn read_glob(node: Node) -> Result<glob::Pattern> {
    glob::Pattern::new(node.text()?.trim()).map_err(|_| node.expected("names or globs"))
}

pub fn read_webhooks(root: &Table) -> Result<Vec<Webhook>> {
    let entries = root.read("webhooks", |it| it.entries())?.unwrap_or_default();
    entries.into_iter().filter_map(|(name, node)| read_webhook(name, node).transpose()).collect()
}

/// An empty `url` turns it off, as `${HOOK:-}` does on a machine without the variable.
fn read_webhook(name: &str, node: Node) -> Result<Option<Webhook>> {
    let table = node.table(reference::WEBHOOK)?;
    let url = table.get("url").ok_or_else(|| node.error("has no `url`; add one"))?;
    let format = table.read("format", |it| it.parsed(str::parse))?.unwrap_or(WebhookFormat::Json);
    let secret = table.read("secret", |it| it.private_text())?.filter(|it| !it.is_empty());
    let on = table.get("on").map(|_| table.list("on", |it| it.parsed(str::parse))).transpose()?;
    let address = url.private_text()?;
    if address.trim().is_empty() {
        return Ok(None);
    }
    // Whoever has a Slack webhook's address can post with it.
    secret
        .iter()
        .chain((format == WebhookFormat::Slack).then_some(&address))
        .for_each(|it| node.source.secrets.declare(it));
    let url =
        crate::parse_url(&address).ok_or_else(|| url.expected("an http:// or https:// address"))?;
    Ok(Some(Webhook {
        name: name.to_owned(),
        url,
        format,
        secret,
        on: on.unwrap_or(Occasion::ALL.to_vec()),
    }))
}
