//! Decides who is asking, and whether they may. A route is closed unless this file says otherwise.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};

use super::client::Client;
use super::pages::READ_ONLY_PREFIX;
use super::refusal::is_api;
use super::{Pages, Site, health};
use crate::api::{PLANS_PATH, Visitor};
use crate::catalog::Server;
use crate::wire::{Caller, Error, ErrorKind, Result, Role, Token, paths, words};

/// `None` is anyone.
fn role_needed(pages: &Pages, method: &Method, path: &str) -> Option<Role> {
    let only_looks = matches!(*method, Method::GET | Method::HEAD);
    match path {
        paths::SIGN_IN | health::LIVE_PATH | health::READY_PATH => None,
        _ if only_looks && (pages.is_public_file)(path) => None,
        _ if only_looks || path.starts_with(READ_ONLY_PREFIX) => Some(Role::Viewer),
        PLANS_PATH | paths::SIGN_OUT => Some(Role::Viewer),
        _ => Some(Role::Operator),
    }
}

pub async fn check(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match site.let_in(&parts).await {
        Ok(Some(visitor)) => drop(parts.extensions.insert(visitor)),
        Ok(None) => {}
        Err(refusal) => return *refusal,
    }
    next.run(Request::from_parts(parts, body)).await
}

impl Site {
    async fn let_in(&self, request: &Parts) -> Result<Option<Visitor>, Box<Response>> {
        let (path, client, config) =
            (request.uri.path(), Client::of(request), self.service.config());
        let (needed, address) =
            (role_needed(&self.pages, &request.method, path), client.address(&config.server));
        // These tell nothing, and a probe may come under any name.
        if needed.is_none() && path != paths::SIGN_IN {
            return Ok(None);
        }
        let failed = |error: Error| Box::new(self.refuse_with(path, &error));
        let is_open =
            self.is_open(&config.server).await.map_err(|error| failed(unavailable(&error)))?;
        // A page under a rebound name has no token, and a program may call this machine anything.
        let has_token = !is_open && needed.is_some() && client.own_token(&config.server).is_some();
        if !has_token && !client.has_known_host(&config.server, is_open) {
            return Err(failed(unknown_host(is_open)));
        }
        let Some(needed) = needed else { return Ok(None) };
        if let Some(seconds) = self.throttle.wait(address, Instant::now()).filter(|_| has_token) {
            let refusal =
                self.refuse(path, StatusCode::TOO_MANY_REQUESTS, &too_many_failures(seconds));
            return Err(Box::new(([(header::RETRY_AFTER, seconds)], refusal).into_response()));
        }
        match self.identify(&client, is_open).await {
            Ok(Some(caller)) if caller.role >= needed => Ok(Some(Visitor { caller, address })),
            Ok(Some(caller)) => Err(failed(not_an_operator(&caller))),
            Ok(None) => {
                if has_token {
                    self.note_wrong_token(address);
                }
                Err(Box::new(ask_to_sign_in(self, request, &client, has_token)))
            }
            Err(error) if error.kind == ErrorKind::System => Err(failed(unavailable(&error))),
            Err(error) => Err(failed(error)),
        }
    }

    /// With no access set up, on a machine of one's own, everyone is an operator.
    pub(super) async fn is_open(&self, server: &Server) -> Result<bool> {
        Ok(self.is_on_loopback
            && !server.is_shared()
            && !self.service.store().read().await?.has_had_tokens().await?)
    }

    pub(super) async fn identify(&self, client: &Client, is_open: bool) -> Result<Option<Caller>> {
        if is_open {
            return Ok(Some(Caller { name: None, role: Role::Operator, has_session: false }));
        }
        let server = &self.service.config().server;
        let holder = |token: Token, has_session| Caller {
            name: Some(token.name),
            role: token.role,
            has_session,
        };
        if let Some(token) = client.own_token(server) {
            return Ok(self.service.check_token(token).await?.map(|it| holder(it, false)));
        }
        if let Some(caller) = client.vouched_for(server)? {
            return Ok(Some(caller));
        }
        let Some(cookie) = client.cookie() else { return Ok(None) };
        Ok(self.service.check_session(cookie).await?.map(|it| holder(it, true)))
    }

    pub(super) fn note_wrong_token(&self, address: std::net::IpAddr) {
        self.throttle.note_failure(address, Instant::now());
        tracing::warn!(%address, "a wrong or revoked token was refused");
    }
}

impl Client {
    /// An authenticating proxy may pass on a bearer token of its own, which is not one of ours.
    fn own_token(&self, server: &Server) -> Option<&str> {
        let is_vouched =
            server.sso.as_ref().is_some_and(|sso| self.vouched(server, &sso.user_header).is_some());
        self.bearer().filter(|token| !is_vouched || token.starts_with(crate::service::TOKEN_PREFIX))
    }

    fn vouched_for(&self, server: &Server) -> Result<Option<Caller>> {
        let Some(sso) = &server.sso else { return Ok(None) };
        let Some(user) = self.vouched(server, &sso.user_header) else { return Ok(None) };
        let groups = sso.groups_header.as_ref().and_then(|name| self.vouched(server, name));
        let groups: Vec<&str> =
            groups.into_iter().flat_map(|list| list.split(',')).map(str::trim).collect();
        let name = words::shorten(&crate::text::plain(user), 200);
        match sso.role_of(user, &groups) {
            Some(role) => Ok(Some(Caller { name: Some(name), role, has_session: false })),
            None => Err(Error::new(
                ErrorKind::Forbidden,
                format!(
                    "{name} is in neither `operators` nor `viewers` of [server.sso]; ask to be added"
                ),
            )),
        }
    }
}

fn ask_to_sign_in(site: &Site, request: &Parts, client: &Client, has_token: bool) -> Response {
    let path = request.uri.path();
    if client.wants_a_page() && !has_token && !is_api(path) {
        let next = request
            .uri
            .path_and_query()
            .map(|it| it.as_str())
            .filter(|it| request.method == Method::GET && *it != "/");
        let Some(next) = next else { return Redirect::to(paths::SIGN_IN).into_response() };
        let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
        return Redirect::to(&format!("{}?next={next}", paths::SIGN_IN)).into_response();
    }
    let message = match has_token {
        true => "this token is wrong, or has been revoked; `infill token create` makes a new one",
        false => {
            "this needs a token, sent as `Authorization: Bearer TOKEN`; `infill token create` makes one"
        }
    };
    (
        [(header::WWW_AUTHENTICATE, "Bearer realm=\"infill\"")],
        site.refuse(path, StatusCode::UNAUTHORIZED, message),
    )
        .into_response()
}

pub fn too_many_failures(seconds: u64) -> String {
    format!("Too many wrong tokens have come from your address. Try again in {seconds} s.")
}

pub fn not_an_operator(caller: &Caller) -> Error {
    let name = caller.name.as_deref().unwrap_or_default();
    Error::new(
        ErrorKind::Forbidden,
        format!("{name} is a {}, and this takes an operator", caller.role),
    )
}

fn unknown_host(is_open: bool) -> Error {
    let message = match is_open {
        true => {
            "With no access set up, infill answers only to localhost or a loopback address. To share it, create a token and set `url` under [server]."
        }
        false => {
            "infill does not answer to this name. Add it to `url` or `hosts` under [server] in infill.toml."
        }
    };
    Error::new(ErrorKind::Forbidden, message)
}

/// The cause names the store, which is not for strangers.
pub fn unavailable(cause: &Error) -> Error {
    tracing::debug!("{cause}");
    Error::system("infill cannot read its store, so it lets nobody in; its log says why")
}
