//! Trades a token for a cookie. The page has no script.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use leptos::prelude::*;

use super::access::{too_many_failures, unavailable};
use super::client::{COOKIE, Client};
use super::guard::local_path;
use super::refusal::refuse_with;
use super::{Site, files, head};
use crate::api::Visitor;
use crate::service::SESSION_LIFE;
use crate::wire::Via;
use crate::wire::views::{Query, paths};

pub async fn page(State(site): State<Arc<Site>>, request: Parts) -> Response {
    let next = local_path(Query::parse(request.uri.query().unwrap_or_default()).get("next"));
    match site.is_open(&site.service.config().server).await {
        Ok(true) => Redirect::to(&next).into_response(),
        _ => form(next, None).into_response(),
    }
}

pub async fn sign_in(State(site): State<Arc<Site>>, request: Parts, body: String) -> Response {
    let (fields, client) = (Query::parse(&body), Client::of(&request));
    let (next, address) =
        (local_path(fields.get("next")), client.address(&site.service.config().server));
    if let Some(seconds) = site.throttle.wait(address, Instant::now()) {
        let form = form(next, Some(too_many_failures(seconds)));
        return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, seconds)], form)
            .into_response();
    }
    match site.service.sign_in(fields.get("token"), address.to_string()).await {
        Ok(Some(cookie)) => with_cookie(&client, &cookie, SESSION_LIFE.as_secs(), &next),
        Ok(None) => {
            site.note_wrong_token(address);
            let error = "That token is wrong, or has been revoked.".to_owned();
            (StatusCode::UNAUTHORIZED, form(next, Some(error))).into_response()
        }
        Err(error) => refuse_with(paths::SIGN_IN, &unavailable(&error)),
    }
}

pub async fn sign_out(
    State(site): State<Arc<Site>>,
    Extension(visitor): Extension<Visitor>,
    request: Parts,
) -> Response {
    let client = Client::of(&request);
    if let Some(cookie) = client.cookie().filter(|_| visitor.caller.has_session)
        && let Err(error) = site.service.sign_out(cookie, &visitor.actor(Via::Dashboard)).await
    {
        return refuse_with(paths::SIGN_OUT, &error);
    }
    with_cookie(&client, "", 0, paths::SIGN_IN)
}

/// Lax, so that a link from a notification opens signed in. No GET changes anything.
fn with_cookie(client: &Client, value: &str, seconds: u64, next: &str) -> Response {
    let secure = if client.uses_https() { "; Secure" } else { "" };
    let cookie =
        format!("{COOKIE}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

fn form(next: String, error: Option<String>) -> Html<String> {
    let page = view! {
        <!DOCTYPE html>
        <html lang="en">
            <head>{head()} <title>"Sign in · infill"</title></head>
            <body>
                <main class="mx-auto flex max-w-md flex-col gap-4 p-3 pt-24">
                    <h1 class="flex items-center gap-2">
                        <img src=files::ICON_PATH alt="" width="24" height="24" />
                        "Sign in to infill"
                    </h1>
                    <form class="card flex flex-col gap-3" method="post" action=paths::SIGN_IN>
                        {error.map(|error| view! { <p role="alert" class="warning refusal">{error}</p> })}
                        <input type="hidden" name="next" value=next />
                        <label>
                            <span class="caption">"Token"</span>
                            <input class="input" type="password" name="token" autocomplete="current-password" required autofocus />
                        </label>
                        <button class="button primary">"Sign in"</button>
                    </form>
                    <p class="text-muted">
                        "Whoever runs this server can make you one with"
                        <span class="code block text-ink">"infill token create NAME --role operator"</span>
                    </p>
                </main>
            </body>
        </html>
    };
    Html(page.to_html())
}
