//! The REST API. Each handler calls one method of the service, and answers with the same JSON that the
//! command line prints with `--json`.

mod assets;
mod backfills;
mod input;
mod openapi;
mod outside;
mod paging;
mod problem;
mod routes;
mod stages;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use infill_core::schedule::Actor;
use infill_engine::service::Service;
use infill_wire::{Caller, Via};

pub use self::outside::PATHS_WITH_MANIFESTS;
pub use self::problem::{Problem, status_of};
use self::routes::Routes;

const PREFIX: &str = "/api/v1";

/// A viewer may post here. A preview changes nothing, and is a POST only because its request does not
/// fit in an address.
pub const PLANS_PATH: &str = "/api/v1/plans";

/// The sender of a request that has been let in. The server adds one to the extensions of every request
/// that needs a role.
#[derive(Clone, Debug)]
pub struct Visitor {
    pub caller: Caller,
    pub address: std::net::IpAddr,
}

impl Visitor {
    /// How the audit trail records this visitor.
    pub fn actor(&self, via: Via) -> Actor {
        let name = self.caller.name.clone().unwrap_or_else(|| via.to_string());
        Actor { name: name.into(), via, address: self.address.to_string() }
    }
}

/// Every route of the API, and its OpenAPI document.
pub fn router<State: Clone + Send + Sync + 'static>(service: Service) -> Router<State> {
    let mut routes = Routes::default();
    assets::add(&mut routes);
    backfills::add(&mut routes);
    outside::add(&mut routes);
    stages::add(&mut routes);
    let document = axum::body::Bytes::from(routes.document.finish().to_string());
    let document = get(async move || ([(CONTENT_TYPE, "application/json")], document));
    routes.router.route("/api/openapi.json", document).with_state(service)
}
