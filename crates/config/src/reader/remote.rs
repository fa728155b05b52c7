//! Reads an asset's `airflow` or `http` table, for work that runs behind a web API.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use http::header::HeaderName;
use infill_core::catalog::{
    Airflow, Http, HttpRequest, Login, PollSettings, RemoteState, TemplateScope,
};
use infill_wire::Result;
use serde_json::json;

use super::command::read_template;
use super::document::{Setting, Table};
use super::schema;

const DEFAULT_POLL_EVERY: Duration = Duration::from_secs(5);
const DEFAULT_REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// Without `poll`, the request does the work itself, and is answered only when that is done.
const DEFAULT_BLOCKING_REQUEST_TIMEOUT: Duration = Duration::from_secs(3600);
const DEFAULT_TRIES: u32 = 5;

/// For each state: the key that lists a service's words for it, and the words if that key is
/// absent.
const DEFAULT_STATE_WORDS: [(&str, RemoteState, &[&str]); 3] = [
    ("running", RemoteState::Running, &["queued", "pending", "starting", "running", "in_progress"]),
    ("succeeded", RemoteState::Succeeded, &["succeeded", "success", "completed", "done"]),
    ("failed", RemoteState::Failed, &["failed", "error", "cancelled", "canceled"]),
];

/// Keys that the asset leaves out come from `shared`, the top-level `[airflow]` table.
pub fn read_airflow<'a>(
    setting: Setting<'a>,
    shared: &Table<'a>,
    scope: TemplateScope,
) -> Result<Airflow> {
    let table = setting.table_or_shorthand("dag", schema::AIRFLOW)?.with_defaults(shared);
    let required = |key: &str| {
        table.get(key).ok_or_else(|| {
            setting.error(format!("has no `{key}`; add one here or under [airflow]"))
        })
    };
    let secret = |key: &str| -> Result<Option<String>> {
        let secret = table.read(key, |value| value.private_text())?;
        secret.iter().for_each(|password| setting.file.secrets.learn_password(password));
        Ok(secret)
    };
    let login = match table.read("username", |value| value.private_text())? {
        Some(username) => {
            let password = required("password").and(secret("password"))?.unwrap_or_default();
            Some(Login { username, password })
        }
        None => None,
    };
    let url = required("url")?;
    let conf = table.read("conf", |value| {
        value.entries().and_then(|_| value.json(&|string| read_template(string, scope, &[])))
    })?;
    let is_second_choice = |key: &str, first: &str, second: &str| {
        let is_second = table.read(key, |value| match value.text()?.to_lowercase() {
            choice if choice == first || choice == second => Ok(choice == second),
            _ => Err(value.expected(&format!("\"{first}\" or \"{second}\""))),
        });
        is_second.map(Option::unwrap_or_default)
    };
    let is_dated_by_end = is_second_choice("logical_date", "start", "end")?;
    // Stating the default must not change the code version.
    let code_keys =
        if is_dated_by_end { &["dag", "conf", "logical_date"][..] } else { &["dag", "conf"] };
    Ok(Airflow {
        is_dated_by_end,
        skipped_is_empty: is_second_choice("when_skipped", "fail", "empty")?,
        may_fail: table.list("may_fail", |value| value.text())?,
        url: crate::parse_url(&url.private_text()?)
            .ok_or_else(|| url.expected("an http:// or https:// address"))?
            .into(),
        dag: required("dag")?.text()?,
        login,
        token: secret("token")?.filter(|token| !token.is_empty()),
        conf: conf.unwrap_or(json!({})),
        poll_settings: read_poll_settings(&table, DEFAULT_REQUEST_TIMEOUT)?,
        code_as_written: table.text_to_hash(code_keys)?,
    })
}

pub fn read_http(setting: Setting, scope: TemplateScope) -> Result<Http> {
    let table = setting.table_or_shorthand("url", schema::HTTP)?;
    let trigger = read_request(&table, Method::POST, scope, &[])?;
    if trigger.url.is_none() {
        return Err(setting.error("has no `url`; add one"));
    }
    // The requests that follow the first one can use its reply in their templates.
    let follow_up = |key: &str, method: Method| {
        table.read(key, |value| {
            read_request(
                &value.table_or_shorthand("url", schema::HTTP_REQUEST)?,
                method,
                scope,
                &["reply"],
            )
        })
    };
    let (poll, cancel) = (follow_up("poll", Method::GET)?, follow_up("cancel", Method::POST)?);
    let pointer = |key: &str| {
        table.read(key, |value| {
            Some(value.text()?)
                .filter(|text| text.starts_with('/'))
                .ok_or_else(|| value.expected("a JSON pointer, such as \"/job/state\""))
        })
    };
    let header_name = |name: &str, setting: Setting| {
        let name =
            name.parse::<HeaderName>().map_err(|_| setting.error("is not a header's name"))?;
        Ok(name.to_string())
    };
    let headers = table.read("headers", |value| value.entries())?.unwrap_or_default();
    let headers = headers.into_iter().map(|(name, setting)| {
        let value = read_template(setting, scope, &[])?;
        if name.eq_ignore_ascii_case("authorization") {
            // The credential is the last word, after a scheme such as `Bearer`.
            setting.file.secrets.learn_password(value.rsplit(' ').next().unwrap_or_default());
        }
        Ok((header_name(name, setting)?, value))
    });
    let idempotency_header =
        table.read("idempotency_header", |value| header_name(&value.text()?, value))?;
    Ok(Http {
        headers: headers.collect::<Result<_>>()?,
        idempotency_header: idempotency_header.unwrap_or("idempotency-key".to_owned()),
        status: pointer("status")?.or(poll.as_ref().map(|_| "/status".to_owned())),
        error: pointer("error")?,
        results: pointer("results")?,
        states: read_states(&table)?,
        poll_settings: read_poll_settings(
            &table,
            if poll.is_some() { DEFAULT_REQUEST_TIMEOUT } else { DEFAULT_BLOCKING_REQUEST_TIMEOUT },
        )?,
        code_as_written: table.text_to_hash(&["url", "method", "json"])?,
        trigger,
        poll,
        cancel,
    })
}

/// Reads `method`, `url` and `json`. The `method` argument is the default.
fn read_request(
    table: &Table,
    method: Method,
    scope: TemplateScope,
    extra_variables: &[&str],
) -> Result<HttpRequest> {
    let supported = [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
    let given = table.read("method", |value| {
        let name = value.text()?;
        let found =
            supported.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| value.expected("GET, POST, PUT, PATCH or DELETE"))
    })?;
    let url = table.read("url", |value| {
        let url = read_template(value, scope, extra_variables)?;
        // The three slashes of `scheme://host/` must come before any template. Otherwise a key, a
        // parameter or a reply could choose who is sent the headers.
        match url.split_once("{{").map(|(fixed, _)| fixed.splitn(4, '/').count()) {
            Some(..4) => Err(value.error("must give its scheme and host before any template")),
            _ => Ok(url),
        }
    })?;
    let json = table.read("json", |value| {
        value.json(&|string| read_template(string, scope, extra_variables))
    })?;
    Ok(HttpRequest { method: given.unwrap_or(method).to_string(), url, json })
}

/// The state that each word of the service means. A word that the table lists wins over that word's
/// default meaning.
fn read_states(table: &Table) -> Result<BTreeMap<String, RemoteState>> {
    let defaults = DEFAULT_STATE_WORDS.iter().filter(|(key, ..)| table.get(key).is_none());
    let mut states: BTreeMap<_, _> = defaults
        .flat_map(|(_, state, words)| words.iter().map(|word| ((*word).to_owned(), *state)))
        .collect();
    for (key, state, _) in DEFAULT_STATE_WORDS {
        states.extend(table.list(key, |value| Ok((value.text()?.to_lowercase(), state)))?);
    }
    Ok(states)
}

fn read_poll_settings(table: &Table, request_timeout: Duration) -> Result<PollSettings> {
    Ok(PollSettings {
        poll_every: table
            .read("poll_every", |value| value.positive_duration())?
            .unwrap_or(DEFAULT_POLL_EVERY),
        request_timeout: table
            .read("request_timeout", |value| value.positive_duration())?
            .unwrap_or(request_timeout),
        tries: table.read("tries", |value| value.count(1))?.unwrap_or(DEFAULT_TRIES),
    })
}
