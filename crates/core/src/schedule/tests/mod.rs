//! Seeded tests that drive a whole board, as a worker would, with no store and no processes.

mod histories;
mod model;
mod simulation;

use std::collections::HashMap;

use fastrand::Rng;
use infill_wire::{Request, Status};

use super::{Board, Claim, Worker};
use crate::catalog::AssetSets;
use crate::catalog::testing::{Cell, cells, chance, pick};
use crate::partition::{PartitionMap, Span};
use crate::plan::Plan;
use crate::schedule::ENGINE;

fn empty_board(graph: crate::catalog::Graph) -> Board {
    let mut board = Board::new(graph);
    let assets = 0..board.graph().catalog.assets.len();
    board.statuses.load(assets.map(|asset| (asset, PartitionMap::default())).collect());
    board
}

fn put_worker(board: &mut Board, id: i64, slots: u32, only_backfill: Option<i64>) {
    let versions = board
        .graph()
        .catalog
        .assets
        .iter()
        .map(|it| (it.name.clone(), it.lineage_version.clone()))
        .collect();
    board.put_worker(Worker { id, slots, only_backfill, versions, ..Worker::default() });
}

fn launch(board: &mut Board, plan: &Plan) -> i64 {
    board.launch(plan, &HashMap::new(), String::new(), ENGINE).unwrap()
}

fn cells_of_run(board: &Board, claim: &Claim) -> Vec<Cell> {
    let asset = board.graph().catalog.find(&claim.asset).unwrap();
    board.place_of(claim).unwrap().1.partitions().map(|partition| (asset, partition)).collect()
}

fn sets_of(cells: impl IntoIterator<Item = Cell>) -> AssetSets {
    cells.into_iter().map(|(asset, partition)| (asset, Span::from(partition).into())).collect()
}

fn random_cells(rng: &mut Rng, board: &Board) -> Vec<Cell> {
    let (assets, density) = (rng.u32(1..32), pick(rng, &[10, 50, 100]));
    cells(board.graph())
        .into_iter()
        .filter(|(asset, _)| assets >> asset & 1 == 1 && chance(rng, density))
        .collect()
}

fn random_request(rng: &mut Rng, board: &Board) -> Request {
    let names: Vec<String> =
        board.graph().catalog.assets.iter().map(|it| it.name.clone()).collect();
    let first = rng.u32(6..=12);
    let days = format!("2024-03-{first}..2024-03-{}", rng.u32(first..=13));
    let all = chance(rng, 25);
    let filters = [vec![Status::Missing], vec![Status::Stale], vec![Status::Failed, Status::Stale]];
    Request {
        assets: if chance(rng, 40) {
            vec!["*".to_owned()]
        } else {
            vec![pick(rng, &names), pick(rng, &names)]
        },
        partitions: pick(rng, &[String::new(), days.clone(), format!("{days}|y"), days]),
        all,
        only: (!all && chance(rng, 25)).then(|| pick(rng, &filters)),
        upstream: chance(rng, 40),
        downstream: chance(rng, 40),
        batch: chance(rng, 15).then(|| rng.u32(1..5)),
        params: chance(rng, 15).then(|| ("mode".to_owned(), "b".to_owned())).into_iter().collect(),
        ..Request::default()
    }
}

/// `None` for a request that is rightly refused.
fn plan(board: &Board, request: &Request) -> Option<Plan> {
    let refusals = ["matches no partition", "no chosen asset", "--newest-first cannot apply"];
    Plan::new(&board.statuses, request)
        .inspect_err(|error| {
            assert!(refusals.iter().any(|it| error.message.contains(it)), "{error}")
        })
        .ok()
}
