//! Decides whether a request may go ahead. Every route is closed unless [`role_needed`] opens it, so a
//! route that someone adds later is protected without their having to think of it.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use infill_wire::{Caller, Error, ErrorKind, Role, paths};

use crate::api::{PLANS_PATH, Visitor};
use crate::client::Client;
use crate::pages::READ_ONLY_PREFIX;
use crate::refusal::is_api;
use crate::{Pages, Site, health};

/// The least role that a request needs, or `None` if anyone may make it.
fn role_needed(pages: &Pages, method: &Method, path: &str) -> Option<Role> {
    let only_reads = matches!(*method, Method::GET | Method::HEAD);
    match path {
        paths::SIGN_IN | health::LIVE_PATH | health::READY_PATH => None,
        _ if only_reads && (pages.is_public_file)(path) => None,
        _ if only_reads || path.starts_with(READ_ONLY_PREFIX) => Some(Role::Viewer),
        PLANS_PATH | paths::SIGN_OUT => Some(Role::Viewer),
        _ => Some(Role::Operator),
    }
}

/// The middleware that refuses a request, or passes it on with its [`Visitor`].
pub async fn check(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match site.authorize(&parts).await {
        Ok(Some(visitor)) => drop(parts.extensions.insert(visitor)),
        Ok(None) => {}
        Err(refusal) => return *refusal,
    }
    next.run(Request::from_parts(parts, body)).await
}

impl Site {
    /// Returns who is asking, or `None` for a request that anyone may make. The error is the refusal.
    async fn authorize(&self, request: &Parts) -> Result<Option<Visitor>, Box<Response>> {
        let path = request.uri.path();
        let client = Client::of(request);
        let server = &self.service.config().server;
        let address = client.address(server);
        let needed_role = role_needed(&self.pages, &request.method, path);
        // Health checks and public files give nothing away, and a probe may use any host name.
        if needed_role.is_none() && path != paths::SIGN_IN {
            return Ok(None);
        }

        let refuse = |error: Error| Box::new(self.refuse_with(path, &error));
        let is_open =
            self.is_open(server).await.map_err(|error| refuse(store_unavailable(&error)))?;
        // The host name is checked to stop DNS rebinding. A page that attacks that way has no token,
        // so a program that sends one may call this machine by any name.
        let has_token = !is_open && needed_role.is_some() && client.infill_token(server).is_some();
        if !has_token && !client.has_known_host(server, is_open) {
            return Err(refuse(unknown_host(is_open)));
        }
        let Some(needed_role) = needed_role else { return Ok(None) };

        if has_token && let Some(seconds) = self.throttle.seconds_to_wait(address, Instant::now()) {
            let refusal =
                self.refuse(path, StatusCode::TOO_MANY_REQUESTS, &too_many_failures(seconds));
            return Err(Box::new(([(header::RETRY_AFTER, seconds)], refusal).into_response()));
        }
        match self.identify(&client, is_open).await {
            Ok(Some(caller)) if caller.role >= needed_role => Ok(Some(Visitor { caller, address })),
            Ok(Some(caller)) => Err(refuse(not_an_operator(&caller))),
            Ok(None) => {
                if let Some(token) = client.infill_token(server) {
                    self.note_wrong_token(address, token);
                }
                Err(Box::new(self.ask_to_sign_in(request, &client, has_token)))
            }
            Err(error) if error.kind == ErrorKind::System => Err(refuse(store_unavailable(&error))),
            Err(error) => Err(refuse(error)),
        }
    }

    pub(crate) fn note_wrong_token(&self, address: std::net::IpAddr, token: &str) {
        self.throttle.note_failure(address, token, Instant::now());
        tracing::warn!(%address, "a wrong or revoked token was refused");
    }

    /// Sends a browser to the sign-in page, and tells a program how to send a token.
    fn ask_to_sign_in(&self, request: &Parts, client: &Client, has_token: bool) -> Response {
        let path = request.uri.path();
        if client.wants_a_page() && !has_token && !is_api(path) {
            return Redirect::to(&sign_in_address(request)).into_response();
        }
        let message = if has_token {
            "this token is wrong, or has been revoked; `infill token create` makes a new one"
        } else {
            "this needs a token, sent as `Authorization: Bearer TOKEN`; `infill token create` makes one"
        };
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer realm=\"infill\"")];
        (challenge, self.refuse(path, StatusCode::UNAUTHORIZED, message)).into_response()
    }
}

/// The sign-in page, which afterwards leads back to the page that was asked for.
fn sign_in_address(request: &Parts) -> String {
    match request.uri.path_and_query().map(|address| address.as_str()) {
        Some(address) if request.method == Method::GET && address != "/" => {
            let next: String = form_urlencoded::byte_serialize(address.as_bytes()).collect();
            format!("{}?next={next}", paths::SIGN_IN)
        }
        _ => paths::SIGN_IN.to_owned(),
    }
}

pub fn too_many_failures(seconds: u64) -> String {
    format!("Too many wrong tokens have come from your address. Try again in {seconds} s.")
}

/// The refusal of a change that a viewer has asked for.
pub fn not_an_operator(caller: &Caller) -> Error {
    let name = caller.name.as_deref().unwrap_or_default();
    Error::new(
        ErrorKind::Forbidden,
        format!("{name} is a {}, and this takes an operator", caller.role),
    )
}

fn unknown_host(is_open: bool) -> Error {
    let message = if is_open {
        "With no access set up, infill answers only to localhost or a loopback address. To share it, create a token and set `url` under [server]."
    } else {
        "infill does not answer to this name. Add it to `url` or `hosts` under [server] in infill.toml."
    };
    Error::new(ErrorKind::Forbidden, message)
}

/// The cause goes only to the log, because it names the store and the caller may be a stranger.
pub fn store_unavailable(cause: &Error) -> Error {
    tracing::debug!("{cause}");
    Error::system("infill cannot read its store, so it lets nobody in; its log says why")
}
