//! Registers a handler both as a route and in the OpenAPI document. The document comes from the handler's
//! types, and the same schemas refuse unknown fields, so the two cannot drift apart.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{RawPathParams, State};
use axum::http::header::{LINK, LOCATION};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Json, Router};
use infill_connectors::net::WARNING_HEADER;
use infill_core::schedule::Actor;
use infill_core::text::escape_for_url;
use infill_engine::service::Service;
use infill_wire::{Caller, Via};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::openapi::Document;
use super::{PREFIX, Problem, Visitor, input};

/// What a handler returns.
pub type Answer<T> = Result<Reply<T>, Problem>;

/// What every handler is given, besides its parameters and its body.
pub struct Call {
    pub service: Service,
    pub caller: Caller,
    /// The caller as the audit trail records them.
    pub by: Actor,
    pub headers: HeaderMap,
}

/// A successful answer: its JSON body, and what goes in its headers.
pub struct Reply<T> {
    pub body: T,
    /// The cursor of the next page, for the `Link` header.
    pub next_cursor: Option<u64>,
    /// The path of what the request has created, for the `Location` header.
    pub created: Option<String>,
    /// A list has no field to hold warnings, so each is sent as a header.
    pub warnings: Vec<String>,
}

impl<T> From<T> for Reply<T> {
    fn from(body: T) -> Self {
        Self { body, next_cursor: None, created: None, warnings: Vec::new() }
    }
}

#[derive(Default)]
pub struct Routes {
    pub router: Router<Service>,
    pub document: Document,
}

impl Routes {
    /// Adds a route. The handler's own name is its `operationId`, which is part of the released interface.
    ///
    /// Returns the route's entry in the document, so that the caller can add what the types cannot say.
    pub fn add<Params, Body, Output, Pending>(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: impl Fn(Call, Params, Body) -> Pending + Clone + Send + Sync + 'static,
    ) -> &mut serde_json::Value
    where
        Params: DeserializeOwned + JsonSchema + Send,
        Body: input::FromBody + JsonSchema + Send,
        Output: Serialize + JsonSchema,
        Pending: Future<Output = Answer<Output>> + Send,
    {
        let path = format!("{PREFIX}{path}");
        let name = std::any::type_name_of_val(&handler).rsplit("::").next().unwrap_or_default();
        let (operation, known_names) =
            self.document.add::<Params, Body, Output>(&method, &path, name, summary);
        let known_names = Arc::new(known_names);
        let route = async move |State(service): State<Service>,
                                Extension(visitor): Extension<Visitor>,
                                in_path: RawPathParams,
                                uri: Uri,
                                headers: HeaderMap,
                                body: Bytes|
                    -> Result<Response, Problem> {
            let secrets = service.secrets().clone();
            let answer = async {
                let in_path: Vec<_> = in_path
                    .iter()
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect();
                let params = input::parameters(
                    &in_path,
                    uri.query().unwrap_or_default(),
                    &known_names.parameters,
                )?;
                let body = Body::from_body(body, &known_names.fields)?;
                let call =
                    Call { service, by: visitor.actor(Via::Api), caller: visitor.caller, headers };
                handler(call, params, body).await
            };
            let reply = answer.await.map_err(|problem| problem.without_secrets(&secrets))?;
            Ok(respond(reply, &uri))
        };
        let filter = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        self.router = std::mem::take(&mut self.router).route(&path, on(filter, route));
        operation
    }
}

fn respond(reply: Reply<impl Serialize>, uri: &Uri) -> Response {
    let link = reply.next_cursor.map(|cursor| {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(pairs.filter(|(name, _)| name != "cursor"))
            .append_pair("cursor", &cursor.to_string());
        (LINK, format!("<{}?{}>; rel=\"next\"", uri.path(), query.finish()))
    });
    let status = if reply.created.is_some() { StatusCode::CREATED } else { StatusCode::OK };
    let location = reply.created.map(|path| (LOCATION, format!("{PREFIX}{path}")));
    let warnings = reply.warnings.iter().map(|warning| (WARNING_HEADER, escape_for_url(warning)));
    (status, AppendHeaders(link.into_iter().chain(location).chain(warnings)), Json(reply.body))
        .into_response()
}
