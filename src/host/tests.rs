//! Walks every route that the router has, as each kind of caller.

use std::collections::{BTreeMap, BTreeSet};

use axum::Router;
use axum::body::Body;
use axum::http::{Request, header};
use hyper::service::Service as _;
use hyper_util::service::TowerToHyperService;
use infill_config::Secrets;
use infill_core::schedule::ENGINE;
use infill_engine::service::Service;
use infill_server::Site;
use infill_wire::Role;
use tokio::sync::watch;

use super::{files, pages};

// Each route is listed under the least role that it lets in. A new route fails the test until it is here.
const ANYONE: &str =
    "GET /healthz, GET /healthz/ready, GET /sign-in, POST /sign-in, GET /favicon.svg,
    GET /pkg/infill.js, GET /pkg/infill_bg.wasm, GET /pkg/infill.css, GET /pkg/inter.woff2";
const VIEWER: &str = "GET /, GET /assets/{id}, GET /backfills, GET /backfills/{id}, GET /runs/{id}, GET /lineage,
    GET /activity, GET /activity.csv, GET /activity.json, GET /runs/{id}/log, GET /metrics, GET /ui/events,
    POST /sign-out, POST /ui/view/frame, POST /ui/view/overview, POST /ui/view/asset, POST /ui/view/combine,
    POST /ui/view/explain, POST /ui/view/jump,
    POST /ui/view/preview, POST /ui/view/backfill, POST /ui/view/backfills, POST /ui/view/run,
    POST /ui/view/lineage, POST /ui/view/activity, GET /api/openapi.json, GET /api/v1/assets,
    GET /api/v1/assets/{asset}, GET /api/v1/assets/{asset}/partitions, GET /api/v1/assets/{asset}/why,
    GET /api/v1/attention, GET /api/v1/lineage, GET /api/v1/keys, POST /api/v1/plans, GET /api/v1/backfills, GET /api/v1/backfills/{id},
    GET /api/v1/backfills/{id}/runs, GET /api/v1/runs/{id}, GET /api/v1/runs/{id}/log, GET /api/v1/workers,
    GET /api/v1/events, GET /api/v1/me, GET /outside, POST /ui/view/outside, GET /api/v1/outside-runs,
    GET /api/v1/outside-runs/{id}, GET /api/v1/lineage/unmatched, GET /api/v1/backfills/{id}/diff,
    GET /backfills/{id}/changes, POST /ui/view/review";
const OPERATOR: &str = "POST /ui/launch, POST /ui/cancel, POST /ui/retry, POST /ui/pause, POST /ui/resume,
    POST /ui/raise-budget, POST /ui/retry-failures, POST /ui/adjust, POST /ui/mark, POST /ui/refresh-keys, POST /ui/scan, POST /api/v1/scans,
    POST /api/v1/keys/refresh, POST /api/v1/marks, POST /api/v1/acceptances, POST /ui/accept,
    POST /api/v1/materializations, POST /api/v1/backfills, POST /api/v1/backfills/{id}/cancel,
    POST /api/v1/backfills/{id}/pause, POST /api/v1/backfills/{id}/resume, POST /api/v1/backfills/{id}/retry,
    POST /api/v1/backfills/{id}/set, POST /api/v1/lineage, POST /api/v1/imports, POST /api/v1/tracks,
    POST /api/v1/tracks/scans, POST /api/v1/tracks/guests, POST /api/v1/outside-runs/{id}/end, POST /ui/end-outside-run,
    POST /api/v1/backfills/{id}/discard, POST /api/v1/backfills/{id}/publish, POST /api/v1/backfills/{id}/undo,
    POST /ui/discard, POST /ui/publish, POST /ui/undo";

/// An axum router has no way to list its paths, so they are read out of its `Debug` text.
fn paths_of(router: &Router) -> BTreeSet<String> {
    let text = format!("{router:?}");
    let paths = text.split("): \"").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned());
    paths.filter(|path| !path.contains("fallback")).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_route_lets_in_only_the_roles_that_it_is_meant_for() {
    let dir = tempfile::tempdir().unwrap();
    let config = dir.path().join("infill.toml");
    std::fs::write(&config, "assets.a.command = 'true'").unwrap();
    let service = Service::open(&config, None, None, &Secrets::default()).await.unwrap();
    let viewer = service.create_token("viewer", Role::Viewer, ENGINE).await.unwrap();
    let operator = service.create_token("operator", Role::Operator, ENGINE).await.unwrap();
    let (_stop, stopping) = watch::channel(false);
    let router = Site::new(service.clone(), pages(service), true, stopping).router();
    let server = TowerToHyperService::new(router.clone());

    let mut found = BTreeMap::new();
    for route in paths_of(&router) {
        let path = route.replace("{id}", "1").replace("{asset}", "a");
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let mut answers = Vec::new();
            for token in [None, Some(&viewer), Some(&operator)] {
                let mut request =
                    Request::builder().method(method).uri(&path).header(header::HOST, "localhost");
                if let Some(token) = token {
                    request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
                }
                let response = server.call(request.body(Body::empty()).unwrap()).await.unwrap();
                let asks_for_a_token = response.headers().contains_key(header::WWW_AUTHENTICATE);
                answers.push((response.status().as_u16(), asks_for_a_token));
            }
            // The answers are those to a stranger, a viewer and an operator, in that order.
            let least = match answers[..] {
                [.., (405, _)] => continue,
                [.., (401 | 403, true)] | [.., (403, _)] => "nobody",
                [(401, true), (403, _), _] => "operator",
                [(401, true), (_, false), _] => "viewer",
                _ => "anyone",
            };
            found.insert(format!("{method} {}", route.replace(files::BUNDLE_DIR, "pkg")), least);
        }
    }
    let lists = [("anyone", ANYONE), ("viewer", VIEWER), ("operator", OPERATOR)];
    let meant = lists
        .iter()
        .flat_map(|(role, list)| list.split(',').map(|route| (route.trim().to_owned(), *role)));
    let (found, meant): (BTreeSet<_>, BTreeSet<_>) = (found.into_iter().collect(), meant.collect());
    let surprises: Vec<_> = found.symmetric_difference(&meant).collect();
    assert!(surprises.is_empty(), "{surprises:?}");
    assert!(
        leptos::server_fn::axum::server_fn_paths().all(|(path, method)| meant
            .iter()
            .any(|(route, _)| *route == format!("{method} {path}")))
    );
}
