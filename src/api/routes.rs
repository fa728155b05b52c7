//! Registers a handler as a route and, from its types, in the OpenAPI document.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{RawPathParams, State};
use axum::http::header::{LINK, LOCATION};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use axum::{Extension, Json, Router};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::openapi::Document;
use super::{PREFIX, Problem, Visitor, input};
use crate::net::WARNING_HEADER;
use crate::schedule::Actor;
use crate::service::Service;
use crate::text::escape_for_url;
use crate::wire::{Caller, Via};

pub type Answer<T> = Result<Reply<T>, Problem>;

pub struct Call {
    pub service: Service,
    pub caller: Caller,
    pub by: Actor,
    pub headers: HeaderMap,
}

pub struct Reply<T> {
    pub body: T,
    /// The cursor of the next page.
    pub next: Option<u64>,
    /// The path of what the request made.
    pub created: Option<String>,
    /// For a list, which has no field to hold them.
    pub warnings: Vec<String>,
}

impl<T> From<T> for Reply<T> {
    fn from(body: T) -> Self {
        Self { body, next: None, created: None, warnings: Vec::new() }
    }
}

#[derive(Default)]
pub struct Routes {
    pub router: Router<Service>,
    pub document: Document,
}

impl Routes {
    /// Returns its entry in the document, for what its types cannot say.
    pub fn add<Params, Body, Out, Pending>(
        &mut self,
        method: Method,
        path: &str,
        summary: &str,
        handler: impl Fn(Call, Params, Body) -> Pending + Clone + Send + Sync + 'static,
    ) -> &mut serde_json::Value
    where
        Params: DeserializeOwned + JsonSchema + Send,
        Body: DeserializeOwned + JsonSchema + Send,
        Out: Serialize + JsonSchema,
        Pending: Future<Output = Answer<Out>> + Send,
    {
        let path = format!("{PREFIX}{path}");
        let name = std::any::type_name_of_val(&handler).rsplit("::").next().unwrap_or_default();
        let (operation, names) =
            self.document.add::<Params, Body, Out>(&method, &path, name, summary);
        let names = Arc::new(names);
        let route = async move |State(service): State<Service>,
                                Extension(visitor): Extension<Visitor>,
                                in_path: RawPathParams,
                                uri: Uri,
                                headers: HeaderMap,
                                body: Bytes|
                    -> Result<Response, Problem> {
            let in_path: Vec<_> =
                in_path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            let params =
                input::parameters(&in_path, uri.query().unwrap_or_default(), &names.parameters)?;
            let body = input::body(&body, &names.fields)?;
            let call =
                Call { service, by: visitor.actor(Via::Api), caller: visitor.caller, headers };
            Ok(respond(handler(call, params, body).await?, &uri))
        };
        let filter = if method == Method::GET { MethodFilter::GET } else { MethodFilter::POST };
        self.router = std::mem::take(&mut self.router).route(&path, on(filter, route));
        operation
    }
}

fn respond(reply: Reply<impl Serialize>, uri: &Uri) -> Response {
    let link = reply.next.map(|cursor| {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let mut query = form_urlencoded::Serializer::new(String::new());
        query
            .extend_pairs(pairs.filter(|(name, _)| name != "cursor"))
            .append_pair("cursor", &cursor.to_string());
        (LINK, format!("<{}?{}>; rel=\"next\"", uri.path(), query.finish()))
    });
    let status = if reply.created.is_some() { StatusCode::CREATED } else { StatusCode::OK };
    let location = reply.created.map(|path| (LOCATION, format!("{PREFIX}{path}")));
    let warnings = reply.warnings.iter().map(|it| (WARNING_HEADER, escape_for_url(it)));
    (status, AppendHeaders(link.into_iter().chain(location).chain(warnings)), Json(reply.body))
        .into_response()
}
