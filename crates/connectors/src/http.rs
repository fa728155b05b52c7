//! Builds by one request, or by a trigger that is then polled and can be cancelled.

use infill_config::Secrets;
use infill_core::catalog::{Escape, Http, HttpRequest, RemoteState, Template};
use infill_core::status::Outcome;
use infill_wire::words;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{StatusCode, Url};
use serde_json::{Value, json};

use super::remote::{Progress, Purpose, Remote, Sent, json_of};
use super::run::{Built, Run};
use crate::net::{
    Reply, {self},
};

/// How often a repeated trigger may be told that its first copy is still being served.
const MOST_CONFLICTS: u32 = 720;

struct Call<'a> {
    run: &'a Run<'a>,
    http: &'a Http,
    /// The run's variables, and the trigger's `reply` once there is one.
    variables: Value,
    location: Option<Url>,
    is_triggered: bool,
    conflicts: u32,
}

impl Run<'_> {
    pub async fn http(&mut self, http: &Http) -> Built {
        let variables = json!(self.job.values());
        self.see_remote(
            Call { run: self, http, variables, location: None, is_triggered: false, conflicts: 0 },
            http.pace,
        )
        .await
    }
}

impl Remote for Call<'_> {
    async fn advance(&mut self) -> Result<Progress, String> {
        match &self.http.poll {
            Some(poll) if self.is_triggered => {
                let reply = self
                    .send(poll, Purpose::Look)
                    .await
                    .and_then(|sent| accepted(sent.reply, self.run.secrets))
                    .map_err(|cause| format!("the poll failed: {cause}"))?;
                self.judge(&reply)
            }
            _ => self.trigger().await,
        }
    }

    async fn cancel(&mut self) -> Result<bool, String> {
        let Some(cancel) = &self.http.cancel else {
            return if self.is_triggered {
                Err("`http` has no `cancel`".to_owned())
            } else {
                Ok(false)
            };
        };
        let reply = self.send(cancel, Purpose::Stop).await?.reply;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(false);
        }
        accepted(reply, self.run.secrets).map(|_| self.is_triggered && self.http.poll.is_some())
    }

    fn is_worth_waiting_for(&self) -> bool {
        !self.is_triggered && self.http.poll.is_some()
    }
}

impl Call<'_> {
    async fn trigger(&mut self) -> Result<Progress, String> {
        let Sent { reply, was_repeated } = self
            .send(&self.http.trigger, Purpose::Start)
            .await
            .map_err(|cause| format!("the request failed: {cause}"))?;
        let is_a_repeat = self.run.job.is_adopted || self.conflicts > 0 || was_repeated;
        if reply.status == StatusCode::CONFLICT && is_a_repeat && self.conflicts < MOST_CONFLICTS {
            if self.conflicts == 0 {
                self.run.log.note(
                    "it answered 409, so the first request is still being served; waiting for that",
                );
            }
            self.conflicts += 1;
            return Ok(Progress::Running);
        }
        self.run.log.line(&reply.summary(self.run.secrets));
        let reply = match accepted(reply, self.run.secrets) {
            Ok(reply) => reply,
            Err(error) => return Ok(Progress::Ended(Outcome::Failed { error }, Vec::new())),
        };
        self.is_triggered = true;
        let sent_to = self.url(&self.http.trigger)?;
        // The headers may hold a token, which must not follow a link to another host.
        self.location = reply
            .header(LOCATION)
            .and_then(|it| sent_to.join(it).ok())
            .filter(|it| it.origin() == sent_to.origin());
        self.variables["reply"] = json_of(&reply, self.run.secrets).unwrap_or_default();
        match (&self.http.poll, &self.http.status) {
            (Some(poll), _) => self.url(poll).map(|_| Progress::Running).map_err(|cause| {
                let shape = json_of(&reply, self.run.secrets).err().unwrap_or_else(|| {
                    format!("its reply was {}", reply.summary(self.run.secrets))
                });
                format!("the work cannot be polled: {cause}; {shape}")
            }),
            (None, None) if reply.status == StatusCode::ACCEPTED => {
                Err("it answered 202, so the work is not done yet; add `poll`".to_owned())
            }
            (None, _) => match self.judge(&reply)? {
                Progress::Running => {
                    Err("it answered that the work is not done yet; add `poll`".to_owned())
                }
                ended => Ok(ended),
            },
        }
    }

    fn judge(&self, reply: &Reply) -> Result<Progress, String> {
        let Http { status, error, results, states, .. } = self.http;
        let body = if status.is_some() || results.is_some() {
            json_of(reply, self.run.secrets)?
        } else {
            Value::Null
        };
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let needed = |pointer: &String| {
            body.pointer(pointer).ok_or_else(|| {
                format!("its reply has nothing at {pointer} ({})", reply.summary(self.run.secrets))
            })
        };
        let word = status.as_ref().map(needed).transpose()?.map(text);
        let state = word.as_ref().map_or(Ok(&RemoteState::Succeeded), |word| {
            states.get(&word.to_lowercase()).ok_or_else(|| {
                format!("its state is `{}`, which is unknown; list it under `running`, `succeeded` or `failed`", words::shorten(word, 80))
            })
        })?;
        let (outcome, lines) = match state {
            RemoteState::Running => return Ok(Progress::Running),
            RemoteState::Succeeded => (
                Outcome::Materialized { data_version: None },
                results.as_ref().map(needed).transpose()?,
            ),
            RemoteState::Failed => {
                let reason = error.as_ref().and_then(|pointer| body.pointer(pointer)).map(text);
                let reason = reason
                    .map(|it| format!(": {}", words::shorten(&self.run.secrets.hide(&it), 1000)))
                    .unwrap_or_default();
                let error = format!("the work ended {}{reason}", word.unwrap_or_default());
                (
                    Outcome::Failed { error },
                    results.as_ref().and_then(|pointer| body.pointer(pointer)),
                )
            }
        };
        if self.http.poll.is_some() {
            self.run.log.line(&reply.summary(self.run.secrets));
        }
        let lines = lines
            .filter(|it| !it.is_null())
            .map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]));
        Ok(Progress::Ended(outcome, lines.unwrap_or_default()))
    }

    fn render(&self, template: &str, escape: Escape) -> Result<String, String> {
        Template::new(template, escape)
            .and_then(|it| it.render(&self.variables))
            .map_err(|error| error.message)
    }

    fn url(&self, request: &HttpRequest) -> Result<Url, String> {
        let Some(template) = &request.url else {
            return self.location.clone().ok_or_else(|| {
                "there is no `url` for it, and no Location on the same host".to_owned()
            });
        };
        infill_config::parse_url(&self.render(template, Escape::Url)?)
            .ok_or_else(|| "its `url` is not an http:// or https:// address".to_owned())
    }

    async fn send(&self, request: &HttpRequest, purpose: Purpose) -> Result<Sent, String> {
        let (job, url) = (self.run.job, self.url(request)?);
        if purpose != Purpose::Look && self.conflicts == 0 {
            self.run.log.line(&format!(
                "{} {}{}",
                request.method,
                url.origin().ascii_serialization(),
                url.path()
            ));
        }
        let method = request.method.parse().map_err(|_| "its `method` cannot be used")?;
        let mut built = net::request(method, url).map_err(|it| it.cause)?;
        if let Some(json) = &request.json {
            built = built.body(
                job.render_json(json, &self.variables).map_err(|error| error.message)?.to_string(),
            );
            if !self.http.headers.iter().any(|(name, _)| name == CONTENT_TYPE.as_str()) {
                built = built.header(CONTENT_TYPE, "application/json");
            }
        }
        for (name, template) in &self.http.headers {
            built = built.header(name, self.render(template, Escape::Header)?.trim());
        }
        if purpose == Purpose::Start {
            built = built.header(&self.http.idempotency_header, job.claim.remote_name());
        }
        self.run.send(built, purpose, self.http.pace).await
    }
}

fn accepted(reply: Reply, secrets: &Secrets) -> Result<Reply, String> {
    match reply.status {
        status if status.is_success() => Ok(reply),
        status if status.is_redirection() => Err(format!(
            "it answered {status}, and redirects are not followed; give the final address"
        )),
        _ => Err(format!("it answered {}", reply.summary(secrets))),
    }
}
