//! Airflow 3's REST API, with a token that is renewed when it is refused.

use infill_core::catalog::{Airflow, Login};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::net::{
    Reply, {self},
};
use crate::remote::{Purpose, json_of};
use crate::run::Run;

pub struct Api<'a> {
    pub run: &'a Run<'a>,
    pub airflow: &'a Airflow,
    pub token: Option<String>,
}

impl Api<'_> {
    /// An address on the server, without any credentials that its `url` holds.
    pub fn link(&self, path: &str) -> String {
        let Some(url) = infill_config::parse_url(&self.airflow.url) else { return String::new() };
        format!("{}{}/{path}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
    }

    /// `path` goes on from the DAG's. `None` is a 404 or a 409.
    pub async fn call(
        &mut self,
        method: Method,
        path: &str,
        body: Option<Value>,
        purpose: Purpose,
    ) -> Result<Option<Value>, String> {
        let path =
            format!("api/v2/dags/{}{path}", infill_core::text::escape_for_url(&self.airflow.dag));
        let mut is_fresh = false;
        loop {
            if self.token.is_none()
                && let Some(Login { username, password }) = &self.airflow.login
            {
                self.token = Some(self.sign_in(username, password, purpose).await?);
                is_fresh = true;
            }
            let reply = self.send(method.clone(), &path, body.as_ref(), purpose).await?;
            match reply.status {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
                    if !is_fresh && self.airflow.login.is_some() =>
                {
                    self.token = None
                }
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    return Err(format!(
                        "Airflow refused ({}); check the `username` or `token`, and its rights",
                        reply.summary(self.run.secrets)
                    ));
                }
                StatusCode::NOT_FOUND | StatusCode::CONFLICT => return Ok(None),
                status if status.is_success() => {
                    return json_of(&reply, self.run.secrets).map(Some).map_err(of_airflow);
                }
                _ => return Err(format!("Airflow answered {}", reply.summary(self.run.secrets))),
            }
        }
    }

    async fn sign_in(
        &self,
        username: &str,
        password: &str,
        purpose: Purpose,
    ) -> Result<String, String> {
        let reply = self
            .send(
                Method::POST,
                "auth/token",
                Some(&json!({ "username": username, "password": password })),
                purpose,
            )
            .await?;
        if !reply.status.is_success() {
            // The body of a refusal may quote the request.
            return Err(format!(
                "Airflow refused to sign {username} in ({}); check `url`, `username` and `password`",
                reply.status
            ));
        }
        let token = json_of(&reply, self.run.secrets).map_err(of_airflow)?["access_token"]
            .as_str()
            .map(str::to_owned);
        token.ok_or_else(|| "Airflow's reply to the sign-in has no `access_token`".to_owned())
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        purpose: Purpose,
    ) -> Result<Reply, String> {
        let url =
            infill_config::parse_url(&self.link(path)).ok_or("Airflow's `url` cannot be used")?;
        let mut request = net::request(method, url).map_err(|it| it.cause)?;
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        }
        self.run
            .send(request, purpose, self.airflow.pace)
            .await
            .map(|sent| sent.reply)
            .map_err(of_airflow)
    }
}

fn of_airflow(cause: String) -> String {
    format!("Airflow: {cause}")
}
