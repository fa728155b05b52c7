//! What a server function needs of the request that it answers: the service, who is asking, and the
//! response's status.

use axum::http::request::Parts;
use axum::http::{Method, header};
use infill_core::schedule::Actor;
use infill_engine::service::Service;
use infill_server::{Visitor, not_an_operator, status_of};
use infill_wire::{Error, ErrorKind, Role, Via};
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use crate::components::wording::in_page_words;
use crate::live::PageError;

/// Provides what pages and server functions look up in Leptos's context, for the current request.
pub(super) fn provide_contexts(service: Service) {
    provide_context(service);
    if let Some(visitor) = visitor() {
        provide_context(visitor.caller);
    }
}

/// Runs `work`, which only reads. If it fails, secrets are masked in the error and the response gets
/// the error's status.
pub async fn with_service<T, Work>(work: impl FnOnce(Service) -> Work) -> Result<T, PageError>
where
    Work: Future<Output = Result<T, Error>>,
{
    let service = use_context::<Service>().ok_or(PageError::Unreachable)?;
    let secrets = service.secrets().clone();
    work(service).await.map_err(|mut error| {
        secrets.mask_in_place(&mut error.message);
        error.message = in_page_words(&error.message);
        set_status(error.kind);
        error.into()
    })
}

/// Like [`with_service`], for work that changes something. The server has checked the role by the
/// request's path. It is checked again here, in case an action is declared under the wrong path.
pub async fn as_operator<T, Work>(work: impl FnOnce(Service, Actor) -> Work) -> Result<T, PageError>
where
    Work: Future<Output = Result<T, Error>>,
{
    let visitor = visitor().ok_or(PageError::Unreachable)?;
    with_service(|service| async move {
        match visitor.caller.role {
            Role::Operator => work(service, visitor.actor(Via::Dashboard)).await,
            Role::Viewer => Err(not_an_operator(&visitor.caller)),
        }
    })
    .await
}

/// The role of whoever made the current request.
pub fn role() -> Role {
    visitor().map_or(Role::Viewer, |visitor| visitor.caller.role)
}

fn visitor() -> Option<Visitor> {
    with_context(|request: &Parts| request.extensions.get().cloned()).flatten()
}

/// Gives the response the HTTP status for an error of this kind.
pub fn set_status(kind: ErrorKind) {
    // A plain form keeps its redirect, which takes it back to its page with the error in the address.
    if let Some(response) = use_context::<ResponseOptions>().filter(|_| !is_plain_form()) {
        response.set_status(status_of(kind));
    }
}

/// Sends a browser that posted without JavaScript on to `path`, which must be percent-encoded.
/// Without this call, it goes back to the page that it came from.
pub fn redirect_plain_form(path: &str) {
    if is_plain_form() {
        leptos_axum::redirect(path);
    }
}

/// Tells whether the browser posted a form by itself, and so expects a page in return.
fn is_plain_form() -> bool {
    use_context::<Parts>().is_some_and(|request| {
        let accepted = request.headers.get(header::ACCEPT).and_then(|value| value.to_str().ok());
        request.method == Method::POST && accepted.is_some_and(|types| types.contains("text/html"))
    })
}
