//! Property tests that drive the whole scheduler as workers would, with no store and no processes.
//!
//! `histories` checks statuses and plans against the naive `model`. `living_project` checks statuses
//! against the data while the project is edited and scanned. `simulation` checks limits and progress
//! while many backfills and workers compete. Each plays a generated `scenario`.

mod histories;
mod living_project;
mod model;
mod scenario;
mod simulation;
mod staged_builds;

use std::collections::HashMap;

use infill_wire::{BackfillId, Mark, Request, WorkerId};

use super::{Claim, ENGINE, SchedulerState, Worker};
use crate::catalog::Graph;
use crate::catalog::testing::{Cell, sets_of};
use crate::plan::Plan;
use crate::status::{FactMap, Marking, StoredFacts};

/// The state of a store in which nothing has been built.
fn empty_scheduler(graph: Graph) -> SchedulerState {
    let mut scheduler = SchedulerState::new(graph);
    let assets = 0..scheduler.graph().catalog.assets.len();
    scheduler
        .statuses
        .load(assets.map(|asset| (asset, StoredFacts::All(FactMap::default()))).collect());
    scheduler
}

/// Adds or updates a worker that has the current code of every asset.
fn put_worker(
    scheduler: &mut SchedulerState,
    id: WorkerId,
    slots: u32,
    only_backfill: Option<BackfillId>,
) {
    let assets = scheduler.graph().catalog.assets.iter();
    let versions =
        assets.map(|asset| (asset.spec.name.clone(), asset.lineage_version.clone())).collect();
    scheduler.put_worker(Worker {
        id,
        slots,
        only_backfill,
        lineage_versions: std::sync::Arc::new(versions),
        ..Worker::default()
    });
}

/// Plans `request`, or returns `None` if it is refused for a reason that a generated request can
/// rightly give. Any other refusal fails the test.
fn try_plan(scheduler: &SchedulerState, request: &Request) -> Option<Plan> {
    let reasons = ["matches no partition", "no chosen asset", "--newest-first cannot apply"];
    Plan::new(&scheduler.statuses, request)
        .inspect_err(|error| {
            assert!(reasons.iter().any(|reason| error.message.contains(reason)), "{error}");
        })
        .ok()
}

fn launch(scheduler: &mut SchedulerState, plan: &Plan) -> BackfillId {
    scheduler.launch(plan, &HashMap::new(), String::new(), ENGINE).unwrap()
}

fn mark_cells(scheduler: &mut SchedulerState, cells: Vec<Cell>, mark: Mark, keep_downstream: bool) {
    let marking = Marking::plain(mark, keep_downstream);
    scheduler.mark(sets_of(cells), marking, ENGINE, "mark", String::new());
}

/// The partitions that a run builds, in order of time.
fn cells_of_run(scheduler: &SchedulerState, claim: &Claim) -> Vec<Cell> {
    let asset = scheduler.graph().catalog.find(&claim.asset).unwrap();
    let (_, span) = scheduler.locate_run(claim).unwrap();
    span.partitions().map(|partition| Cell { asset, partition }).collect()
}
