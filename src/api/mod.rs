//! The REST API: a thin door onto the service, which answers with the command line's JSON.

mod assets;
mod backfills;
mod input;
mod openapi;
mod paging;
mod problem;
mod routes;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

pub use self::problem::{Problem, status_of};
use self::routes::Routes;
use crate::schedule::Actor;
use crate::service::Service;
use crate::wire::{Caller, Via};

const PREFIX: &str = "/api/v1";

/// It is a POST only because its question does not fit in an address.
pub const PLANS_PATH: &str = "/api/v1/plans";

/// Who has been let in. The server puts one on each request that needs it.
#[derive(Clone, Debug)]
pub struct Visitor {
    pub caller: Caller,
    pub address: std::net::IpAddr,
}

impl Visitor {
    pub fn actor(&self, via: Via) -> Actor {
        let name = self.caller.name.clone().unwrap_or_else(|| via.to_string());
        Actor { name: name.into(), via, address: self.address.to_string() }
    }
}

pub fn router<State: Clone + Send + Sync + 'static>(service: Service) -> Router<State> {
    let mut routes = Routes::default();
    assets::add(&mut routes);
    backfills::add(&mut routes);
    let document = axum::body::Bytes::from(routes.document.finish().to_string());
    let document = get(async move || ([(CONTENT_TYPE, "application/json")], document));
    routes.router.route("/api/openapi.json", document).with_state(service)
}
