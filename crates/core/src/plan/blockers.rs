//! Says why partitions are blocked.

use infill_wire::{Blocker, InputProblem, Status, words};

use super::holes::left_stale_by;
use crate::catalog::{AssetSets, Edge, Graph};
use crate::partition::PartitionSet;
use crate::status::Statuses;
use crate::time;
use crate::time::UnixSeconds;

/// `coming` is what the same backfill will still build.
pub fn describe_blockers(
    statuses: &Statuses,
    blocked: &AssetSets,
    coming: &AssetSets,
    keep_downstream: bool,
) -> Vec<Blocker> {
    if blocked.is_empty() {
        return Vec::new();
    }
    let graph = &statuses.graph;
    let mut planned = coming.clone();
    planned.add_all(blocked);
    let left_stale = left_stale_by(statuses, &planned, keep_downstream);

    let mut blockers = Vec::new();
    for (asset, set) in blocked.iter() {
        for edge in graph.catalog.needed_inputs(asset) {
            let inputs = graph.upstream_of(edge, set);
            let outside = inputs.difference(planned.get(edge.upstream));
            let having = |status: Status| statuses.having(edge.upstream, status, &outside);
            let problems = [
                (InputProblem::Failed, having(Status::Failed)),
                (InputProblem::Missing, having(Status::Missing)),
                (InputProblem::Stale, having(Status::Stale)),
                (
                    InputProblem::LeftStale,
                    having(Status::Materialized).intersection(left_stale.get(edge.upstream)),
                ),
                (InputProblem::Blocked, inputs.intersection(blocked.get(edge.upstream))),
            ];
            // That a chain's later links wait for its earlier ones goes without saying.
            let is_chain =
                |problem: InputProblem| problem == InputProblem::Blocked && edge.upstream == asset;
            for (problem, inputs) in
                problems.iter().filter(|(it, inputs)| !inputs.is_empty() && !is_chain(*it))
            {
                let readers = graph.reading(edge, set, inputs);
                blockers.push(blocker(graph, edge, &readers, inputs, *problem, None));
            }
            if let Some((early, until)) = graph.reading_the_future(edge, set) {
                let none = PartitionSet::default();
                blockers.push(blocker(
                    graph,
                    edge,
                    &early,
                    &none,
                    InputProblem::NotYet,
                    Some(until),
                ));
            }
        }
    }
    blockers
}

fn blocker(
    graph: &Graph,
    edge: &Edge,
    readers: &PartitionSet,
    inputs: &PartitionSet,
    problem: InputProblem,
    until: Option<UnixSeconds>,
) -> Blocker {
    let (reader, input) = (graph.asset(edge.downstream), graph.asset(edge.upstream));
    let selection = input.space.selection(inputs);
    let cause = match (until, &input.spec.time) {
        (Some(until), Some(time)) => {
            format!(
                "a window of {} that is open until {}",
                input.spec.name,
                time::local(time.zone(), until)
            )
        }
        _ => {
            let state =
                if problem == InputProblem::LeftStale { "soon stale" } else { problem.as_str() };
            let which = if selection.is_empty() {
                String::new()
            } else {
                format!(" ({})", words::shorten(&selection, 80))
            };
            format!(
                "{} of {}{which}",
                words::count(inputs.len(), &format!("{state} partition")),
                input.spec.name
            )
        }
    };
    let verb = if readers.len() == 1 { "is" } else { "are" };
    Blocker {
        message: format!(
            "{} of {} {verb} blocked by {cause}",
            words::count(readers.len(), "partition"),
            reader.spec.name
        ),
        asset: reader.spec.name.clone(),
        blocked: readers.len(),
        input: input.spec.name.clone(),
        inputs: inputs.len(),
        selection,
        problem,
    }
}
