//! The client of a server's REST API, which commands use with `--server`.

use std::time::Duration;

use infill_config::Secrets;
use infill_connectors::net::{
    HttpReply, {self},
};
use infill_engine::service::PartitionPage;
use infill_wire::{Error, ErrorKind, LaunchResult, Request, Result};
use reqwest::header::{CONTENT_TYPE, LINK};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// This is long because a server's first plan over millions of partitions takes a while.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_REPLY_BYTES: usize = 256_000_000;
/// How often a request that is safe to repeat is sent, when its answer is lost.
const TRIES: u32 = 3;

pub struct Client {
    url: Url,
    token: Option<String>,
    secrets: Secrets,
}

/// The parameters of a request. Those with an empty value are left out.
pub type Query<'a> = &'a [(&'a str, String)];

impl Client {
    pub fn new(url: &str, token: Option<String>, secrets: &Secrets) -> Result<Self> {
        token.iter().for_each(|token| secrets.declare(token));
        let url = infill_config::parse_url(url).ok_or_else(|| {
            Error::invalid(format!(
                "--server: `{url}` is not an address; write one such as https://infill.example.com"
            ))
        })?;
        Ok(Self { url, token, secrets: secrets.clone() })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: Query<'_>) -> Result<T> {
        self.read(&self.send(TRIES, || self.request(Method::GET, path, query)).await?)
    }

    /// Gets a page of partitions, whose cursor and warnings come in headers.
    pub async fn listing(&self, path: &str, query: Query<'_>) -> Result<PartitionPage> {
        let reply = self.send(TRIES, || self.request(Method::GET, path, query)).await?;
        let next = reply
            .header(LINK)
            .and_then(|link| link.rsplit_once("cursor=")?.1.split('>').next()?.parse().ok());
        let warnings = reply.headers.get_all(net::WARNING_HEADER).iter().map(|warning| {
            infill_core::text::plain(
                &percent_encoding::percent_decode(warning.as_bytes()).decode_utf8_lossy(),
            )
        });
        Ok(PartitionPage { rows: self.read(&reply)?, next, warnings: warnings.collect() })
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.read(&self.send(1, || self.post_request(path, body)).await?)
    }

    /// Sends an `Idempotency-Key`, which makes it safe to ask again when the answer is lost.
    pub async fn launch(&self, request: &Request) -> Result<LaunchResult> {
        let key = format!("{:032x}", fastrand::u128(..));
        let reply = self
            .send(TRIES, || {
                Ok(self.post_request("backfills", request)?.header("Idempotency-Key", &key))
            })
            .await?;
        let mut answer: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        match answer.get_mut("plan").and_then(|plan| serde_json::from_value(plan.take()).ok()) {
            Some(plan) => Ok(LaunchResult::Changed(plan)),
            None => self.read(&reply).map(LaunchResult::Launched),
        }
    }

    fn request(&self, method: Method, path: &str, query: Query) -> Result<RequestBuilder> {
        let mut url = self.url.clone();
        url.set_path(&format!("/api/v1/{path}"));
        url.query_pairs_mut()
            .clear()
            .extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        let request = net::request(method, url).map_err(|failure| Error::system(failure.cause))?;
        Ok(self.token.iter().fold(request, |request, token| request.bearer_auth(token.trim())))
    }

    fn post_request(&self, path: &str, body: &impl Serialize) -> Result<RequestBuilder> {
        let body = serde_json::json!(body).to_string();
        Ok(self
            .request(Method::POST, path, &[])?
            .header(CONTENT_TYPE, "application/json")
            .body(body))
    }

    async fn send(
        &self,
        mut tries: u32,
        request: impl Fn() -> Result<RequestBuilder>,
    ) -> Result<HttpReply> {
        loop {
            tries -= 1;
            match net::send(request()?, REQUEST_TIMEOUT, MAX_REPLY_BYTES).await {
                Ok(reply) => return Ok(reply),
                Err(failure) if tries > 0 && failure.may_have_arrived => {}
                Err(failure) => {
                    return Err(Error::system(format!(
                        "--server: {}; check the address, and that `infill serve` is running",
                        failure.cause
                    )));
                }
            }
        }
    }

    /// Reads a successful reply's JSON, and turns any other reply into an error.
    fn read<T: DeserializeOwned>(&self, reply: &HttpReply) -> Result<T> {
        let not_infill = || {
            let origin = self.url.origin().ascii_serialization();
            Error::system(format!(
                "--server: {origin} did not answer as infill does ({}); check the address",
                reply.summary(&self.secrets)
            ))
        };
        if reply.status.is_success() {
            return serde_json::from_slice(&reply.body).map_err(|_| not_infill());
        }
        let problem: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let detail = infill_core::text::plain(problem["detail"].as_str().ok_or_else(not_infill)?);
        Err(match reply.status {
            StatusCode::UNAUTHORIZED => Error::new(
                ErrorKind::SignedOut,
                format!("--server: {detail}. Put one in INFILL_TOKEN"),
            ),
            status if status.is_client_error() => Error::invalid(detail),
            _ => Error::system(detail),
        })
    }
}
