//! Signing in and out. A browser trades a token for a session's cookie, so that it never keeps the token.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use infill_engine::service::SESSION_LIFETIME;
use infill_wire::{Via, paths};

use super::Site;
use super::access::{store_unavailable, too_many_failures};
use super::client::Client;
use super::security_headers::local_path;
use crate::api::Visitor;

const SESSION_ENDED: &str = "You were signed out, because your token was revoked or your session \
                             had lasted its 14 days. Sign in again, with a new token if need be.";

/// Shows the form, unless the server asks nobody to sign in. A browser whose session has stopped
/// working is told why.
pub async fn page(State(site): State<Arc<Site>>, request: Parts) -> Response {
    let next = local_path(&field(request.uri.query().unwrap_or_default(), "next"));
    if site.is_open(&site.service.config().server).await.is_ok_and(|is_open| is_open) {
        return Redirect::to(&next).into_response();
    }
    let client = Client::of(&request);
    let has_ended = client.has_own_cookie()
        && site.session_of(&client).await.is_ok_and(|found| found.is_none());
    form(&site, next, has_ended.then(|| SESSION_ENDED.to_owned())).into_response()
}

pub async fn sign_in(State(site): State<Arc<Site>>, request: Parts, body: String) -> Response {
    let client = Client::of(&request);
    let next = local_path(&field(&body, "next"));
    let address = client.address(&site.service.config().server);
    if let Some(seconds) = site.throttle.seconds_to_wait(address, Instant::now()) {
        let form = form(&site, next, Some(too_many_failures(seconds)));
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds)], form)
            .into_response();
    }
    let token = field(&body, "token");
    match site.service.sign_in(&token, address.to_string()).await {
        Ok(Some(cookie)) => {
            redirect_with_cookie(&client, &cookie, SESSION_LIFETIME.as_secs(), &next)
        }
        Ok(None) => {
            site.note_wrong_token(address, &token);
            let error = "That token is wrong, or has been revoked.".to_owned();
            (StatusCode::UNAUTHORIZED, form(&site, next, Some(error))).into_response()
        }
        Err(error) => site.refuse_with(paths::SIGN_IN, &store_unavailable(&error)),
    }
}

pub async fn sign_out(
    State(site): State<Arc<Site>>,
    Extension(visitor): Extension<Visitor>,
    request: Parts,
) -> Response {
    let client = Client::of(&request);
    let signed_out = async {
        while let Some((cookie, _)) = site.session_of(&client).await? {
            site.service.sign_out(cookie, &visitor.actor(Via::Dashboard)).await?;
        }
        Ok(())
    };
    if let Err(error) = signed_out.await {
        return site.refuse_with(paths::SIGN_OUT, &error);
    }
    redirect_with_cookie(&client, "", 0, paths::SIGN_IN)
}

/// The cookie is `SameSite=Lax`, so that a link in a notification opens signed in. That is safe because
/// no GET request changes anything.
fn redirect_with_cookie(
    client: &Client,
    value: &str,
    max_age_seconds: u64,
    next: &str,
) -> Response {
    let secure = if client.uses_https() { "; Secure" } else { "" };
    let name = client.own_cookie_name();
    let cookie = format!(
        "{name}={value}; Path=/; Max-Age={max_age_seconds}; HttpOnly; SameSite=Lax{secure}"
    );
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

fn form(site: &Site, next: String, error: Option<String>) -> Html<String> {
    Html((site.pages.sign_in_form)(next, error))
}

/// The last value of a field in a query string or a posted form, or an empty string.
fn field(encoded: &str, wanted: &str) -> String {
    let named = form_urlencoded::parse(encoded.as_bytes()).filter(|(name, _)| name == wanted);
    named.last().map(|(_, value)| value.into_owned()).unwrap_or_default()
}
