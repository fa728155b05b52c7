//! A client for Airflow 3's REST API, which signs in again when its token is refused.

use infill_config::Secrets;
use infill_core::catalog::{Airflow, Login};
use infill_core::text::escape_for_url;
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::context::RunContext;
use crate::net::{self, HttpReply};
use crate::remote::web::{MAX_REPLY_BYTES, Purpose, json_body, send_with_retries};

/// Makes one run's, or one scan's, requests about one DAG.
pub struct Api<'a> {
    /// A scan has no run, and tries each request only once.
    context: Option<&'a RunContext<'a>>,
    secrets: &'a Secrets,
    airflow: &'a Airflow,
    /// The asset's own `token`, or the one from the last sign-in.
    token: Option<String>,
}

/// What Airflow answered to a request that was in order.
pub enum Answer {
    Done(Value),
    NotFound,
    /// What was to be created is there already.
    Conflict,
}

/// The path of a DAG run, as [`Api::call`] takes it.
pub fn dag_run_path(id: &str) -> String {
    format!("/dagRuns/{}", escape_for_url(id))
}

impl<'a> Api<'a> {
    pub fn new(context: &'a RunContext<'a>, airflow: &'a Airflow) -> Self {
        Self { context: Some(context), ..Self::for_scan(airflow, context.secrets) }
    }

    pub fn for_scan(airflow: &'a Airflow, secrets: &'a Secrets) -> Self {
        Self { context: None, secrets, airflow, token: airflow.token.clone() }
    }

    /// An address on the server, without any credentials that the asset's `url` holds.
    pub fn link(&self, path: &str) -> String {
        let Some(url) = infill_config::parse_url(&self.airflow.url) else { return String::new() };
        format!("{}{}/{path}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
    }

    /// The page of a DAG run in Airflow's own web interface.
    pub fn dag_run_link(&self, id: &str) -> String {
        let dag = escape_for_url(&self.airflow.dag);
        self.link(&format!("dags/{dag}/runs/{}", escape_for_url(id)))
    }

    /// Returns `None` if the thing is not there.
    pub async fn get(&mut self, path: &str, purpose: Purpose) -> Result<Option<Value>, String> {
        Ok(match self.call(Method::GET, path, None, purpose).await? {
            Answer::Done(thing) => Some(thing),
            Answer::NotFound | Answer::Conflict => None,
        })
    }

    /// Every item of a list that Airflow gives in pages, under the name `field`.
    pub async fn list(
        &mut self,
        path: &str,
        field: &str,
        purpose: Purpose,
    ) -> Result<Vec<Value>, String> {
        let mut items = Vec::new();
        loop {
            let page_path = format!("{path}&order_by=id&limit=100&offset={}", items.len());
            let Some(page) = self.get(&page_path, purpose).await? else { return Ok(items) };
            let more =
                page[field].as_array().ok_or_else(|| format!("Airflow's list has no `{field}`"))?;
            items.extend_from_slice(more);
            if more.is_empty()
                || page["total_entries"].as_u64().is_some_and(|total| items.len() as u64 >= total)
            {
                return Ok(items);
            }
        }
    }

    /// Sends a request to `path`, which is relative to the DAG's own.
    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Option<Value>,
        purpose: Purpose,
    ) -> Result<Answer, String> {
        let path = format!("api/v2/dags/{}{path}", escape_for_url(&self.airflow.dag));
        let secrets = self.secrets;
        let mut has_just_signed_in = false;
        loop {
            if self.token.is_none()
                && let Some(login) = &self.airflow.login
            {
                self.token = Some(self.sign_in(login, purpose).await?);
                has_just_signed_in = true;
            }
            let reply = self.send(method.clone(), &path, body.as_ref(), purpose).await?;
            match reply.status {
                // The token may only have expired, so it is worth one more sign-in.
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                    if !has_just_signed_in && self.airflow.login.is_some() =>
                {
                    self.token = None
                }
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    return Err(format!(
                        "Airflow refused ({}); check the `username` or `token`, and its rights",
                        reply.summary(secrets)
                    ));
                }
                StatusCode::NOT_FOUND => return Ok(Answer::NotFound),
                StatusCode::CONFLICT => return Ok(Answer::Conflict),
                status if status.is_success() => {
                    return json_body(&reply, secrets).map(Answer::Done).map_err(name_airflow);
                }
                _ => return Err(format!("Airflow answered {}", reply.summary(secrets))),
            }
        }
    }

    /// Returns a new token.
    async fn sign_in(&self, login: &Login, purpose: Purpose) -> Result<String, String> {
        let Login { username, password } = login;
        let credentials = json!({ "username": username, "password": password });
        let reply = self.send(Method::POST, "auth/token", Some(&credentials), purpose).await?;
        if !reply.status.is_success() {
            // The body is left out, because a refusal may quote the request with its password.
            return Err(format!(
                "Airflow refused to sign {username} in ({}); check `url`, `username` and `password`",
                reply.status
            ));
        }
        let body = json_body(&reply, self.secrets).map_err(name_airflow)?;
        let token = body["access_token"].as_str().map(str::to_owned);
        token.ok_or_else(|| "Airflow's reply to the sign-in has no `access_token`".to_owned())
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        purpose: Purpose,
    ) -> Result<HttpReply, String> {
        let url =
            infill_config::parse_url(&self.link(path)).ok_or("Airflow's `url` cannot be used")?;
        let mut request = net::request(method, url).map_err(|error| error.cause)?;
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        let settings = self.airflow.poll_settings;
        let Some(context) = self.context else {
            let sent = net::send(request, settings.request_timeout, MAX_REPLY_BYTES).await;
            return sent.map_err(|no_reply| name_airflow(no_reply.cause));
        };
        let sent = send_with_retries(context, request, purpose, settings).await;
        sent.map(|sent| sent.reply).map_err(name_airflow)
    }
}

/// Says whose fault it is, for an error that speaks only of "it".
fn name_airflow(cause: String) -> String {
    format!("Airflow: {cause}")
}
