//! An asset's `airflow` and `http` tables.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use http::header::HeaderName;
use infill_core::catalog::{Airflow, Http, HttpRequest, Login, Pace, Params, RemoteState};
use infill_wire::Result;
use serde_json::json;

use super::command::read_template;
use super::document::{Node, Table};
use super::reference;

const POLL_EVERY: Duration = Duration::from_secs(5);
const QUICK_ANSWER: Duration = Duration::from_secs(30);
/// A request that does the work itself answers only when that is done.
const SLOW_ANSWER: Duration = Duration::from_secs(3600);
const TRIES: u32 = 5;

const USUAL_STATES: [(&str, RemoteState, &[&str]); 3] = [
    ("running", RemoteState::Running, &["queued", "pending", "starting", "running", "in_progress"]),
    ("succeeded", RemoteState::Succeeded, &["succeeded", "success", "completed", "done"]),
    ("failed", RemoteState::Failed, &["failed", "error", "cancelled", "canceled"]),
];

/// `shared` is the top-level `[airflow]`.
pub fn read_airflow<'a>(node: Node<'a>, shared: &Table<'a>, params: &Params) -> Result<Airflow> {
    let table = node.table_or("dag", reference::AIRFLOW)?.over(shared);
    let needed = |key: &str| {
        table
            .get(key)
            .ok_or_else(|| node.error(format!("has no `{key}`; add one here or under [airflow]")))
    };
    let secret = |key: &str| -> Result<Option<String>> {
        let secret = table.read(key, |it| it.private_text())?;
        secret.iter().for_each(|it| node.source.secrets.learn_password(it));
        Ok(secret)
    };
    let login = match table.read("username", |it| it.private_text())? {
        Some(username) => {
            let password = needed("password").and(secret("password"))?.unwrap_or_default();
            Some(Login { username, password })
        }
        None => None,
    };
    let url = needed("url")?;
    let conf = table.read("conf", |it| {
        it.entries().and_then(|_| it.json(&|it| read_template(it, params, &[])))
    })?;
    Ok(Airflow {
        url: crate::parse_url(&url.private_text()?)
            .ok_or_else(|| url.expected("an http:// or https:// address"))?
            .into(),
        dag: needed("dag")?.text()?,
        login,
        token: secret("token")?.filter(|it| !it.is_empty()),
        conf: conf.unwrap_or(json!({})),
        pace: read_pace(&table, QUICK_ANSWER)?,
        written: table.written(&["dag", "conf"])?,
    })
}

pub fn read_http(node: Node, params: &Params) -> Result<Http> {
    let table = node.table_or("url", reference::HTTP)?;
    let trigger = read_request(&table, Method::POST, params, &[])?;
    if trigger.url.is_none() {
        return Err(node.error("has no `url`; add one"));
    }
    let later = |key: &str, method: Method| {
        table.read(key, |it| {
            read_request(&it.table_or("url", reference::HTTP_REQUEST)?, method, params, &["reply"])
        })
    };
    let (poll, cancel) = (later("poll", Method::GET)?, later("cancel", Method::POST)?);
    let pointer = |key: &str| {
        table.read(key, |it| {
            Some(it.text()?)
                .filter(|text| text.starts_with('/'))
                .ok_or_else(|| it.expected("a JSON pointer, such as \"/job/state\""))
        })
    };
    let header_name = |name: &str, node: Node| {
        let name = name.parse::<HeaderName>().map_err(|_| node.error("is not a header's name"))?;
        Ok(name.to_string())
    };
    let headers = table.read("headers", |it| it.entries())?.unwrap_or_default();
    let headers = headers.into_iter().map(|(name, node)| {
        let value = read_template(node, params, &[])?;
        if name.eq_ignore_ascii_case("authorization") {
            node.source.secrets.learn_password(value.rsplit(' ').next().unwrap_or_default());
        }
        Ok((header_name(name, node)?, value))
    });
    let idempotency_header = table.read("idempotency_header", |it| header_name(&it.text()?, it))?;
    Ok(Http {
        headers: headers.collect::<Result<_>>()?,
        idempotency_header: idempotency_header.unwrap_or("idempotency-key".to_owned()),
        status: pointer("status")?.or(poll.as_ref().map(|_| "/status".to_owned())),
        error: pointer("error")?,
        results: pointer("results")?,
        states: read_states(&table)?,
        pace: read_pace(&table, if poll.is_some() { QUICK_ANSWER } else { SLOW_ANSWER })?,
        written: table.written(&["url", "method", "json"])?,
        trigger,
        poll,
        cancel,
    })
}

fn read_request(
    table: &Table,
    method: Method,
    params: &Params,
    further: &[&str],
) -> Result<HttpRequest> {
    let known = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let given = table.read("method", |it| {
        let name = it.text()?;
        let found =
            known.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| it.expected("GET, POST, PUT, PATCH or DELETE"))
    })?;
    let url = table.read("url", |it| {
        let url = read_template(it, params, further)?;
        // Otherwise a key, a parameter or a reply could choose who is sent the headers.
        match url.split_once("{{").map(|(fixed, _)| fixed.splitn(4, '/').count()) {
            Some(..4) => Err(it.error("must give its scheme and host before any template")),
            _ => Ok(url),
        }
    })?;
    let json = table.read("json", |it| it.json(&|it| read_template(it, params, further)))?;
    Ok(HttpRequest { method: given.unwrap_or(method).to_string(), url, json })
}

/// A word that is listed wins over the usual meaning of that word.
fn read_states(table: &Table) -> Result<BTreeMap<String, RemoteState>> {
    let usual = USUAL_STATES.iter().filter(|(key, ..)| table.get(key).is_none());
    let mut states: BTreeMap<_, _> = usual
        .flat_map(|(_, state, words)| words.iter().map(|word| ((*word).to_owned(), *state)))
        .collect();
    for (key, state, _) in USUAL_STATES {
        states.extend(table.list(key, |it| Ok((it.text()?.to_lowercase(), state)))?);
    }
    Ok(states)
}

fn read_pace(table: &Table, request_timeout: Duration) -> Result<Pace> {
    Ok(Pace {
        poll_every: table.read("poll_every", |it| it.positive_duration())?.unwrap_or(POLL_EVERY),
        request_timeout: table
            .read("request_timeout", |it| it.positive_duration())?
            .unwrap_or(request_timeout),
        tries: table.read("tries", |it| it.count(1))?.unwrap_or(TRIES),
    })
}
