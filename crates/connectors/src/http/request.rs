//! Fills in the templates of an asset's trigger, poll and cancel requests.

use infill_config::Secrets;
use infill_core::catalog::{Escape, Http, HttpRequest, Template};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};

use crate::Job;
use crate::net::{self, HttpReply};
use crate::remote::web::{Purpose, json_body};

/// Makes the requests of one run.
pub struct Requests<'a> {
    job: &'a Job,
    http: &'a Http,
    /// The run's template variables, with the trigger's `reply` among them once there is one.
    variables: Value,
    /// The `Location` in the trigger's reply, which is the address of a request that has no `url`.
    location: Option<Url>,
}

/// Where `reply`, which came from `url`, points to. The asset's headers may hold a token, which must not
/// follow a link to another host.
pub fn location_on_same_origin(url: &Url, reply: &HttpReply) -> Option<Url> {
    let location = url.join(reply.header(LOCATION)?).ok()?;
    (location.origin() == url.origin()).then_some(location)
}

impl<'a> Requests<'a> {
    pub fn new(job: &'a Job, http: &'a Http) -> Self {
        Self { job, http, variables: json!(job.variables_without_files()), location: None }
    }

    /// Keeps what the poll and the cancel may need from the trigger's reply.
    pub fn remember_trigger_reply(
        &mut self,
        reply: &HttpReply,
        secrets: &Secrets,
    ) -> Result<(), String> {
        self.location = location_on_same_origin(&self.url(&self.http.trigger)?, reply);
        self.variables["reply"] = json_body(reply, secrets).unwrap_or_default();
        Ok(())
    }

    pub fn url(&self, request: &HttpRequest) -> Result<Url, String> {
        let Some(template) = &request.url else {
            return self.location.clone().ok_or_else(|| {
                "there is no `url` for it, and no Location on the same host".to_owned()
            });
        };
        infill_config::parse_url(&self.render(template, Escape::Url)?)
            .ok_or_else(|| "its `url` is not an http:// or https:// address".to_owned())
    }

    /// Makes `request` ready to send to `url`, with its body and headers.
    pub fn build(
        &self,
        request: &HttpRequest,
        url: Url,
        purpose: Purpose,
    ) -> Result<RequestBuilder, String> {
        let method = request.method.parse().map_err(|_| "its `method` cannot be used")?;
        let mut builder = net::request(method, url).map_err(|error| error.cause)?;
        if let Some(json) = &request.json {
            let body =
                self.job.render_json(json, &self.variables).map_err(|error| error.message)?;
            builder = builder.body(body.to_string());
            if !self.http.headers.iter().any(|(name, _)| name == CONTENT_TYPE.as_str()) {
                builder = builder.header(CONTENT_TYPE, "application/json");
            }
        }
        for (name, template) in &self.http.headers {
            builder = builder.header(name, self.render(template, Escape::Header)?.trim());
        }
        if purpose == Purpose::Start {
            builder = builder.header(&self.http.idempotency_header, self.job.claim.remote_name());
        }
        Ok(builder)
    }

    fn render(&self, template: &str, escape: Escape) -> Result<String, String> {
        Template::new(template, escape)
            .and_then(|template| template.render(&self.variables))
            .map_err(|error| error.message)
    }
}
