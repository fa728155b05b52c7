//! Says in words why partitions are blocked, for a preview and for the page of a backfill.

use infill_wire::{Blocker, InputProblem, Status, words};

use super::RestatementRefusal;
use super::blocked::left_stale_by;
use crate::catalog::{AssetSets, Edge, Graph};
use crate::partition::PartitionSet;
use crate::status::Statuses;
use crate::time::{self, UnixSeconds};

/// One entry for each dependency of a blocked asset and each kind of problem with it. `will_build`
/// is what the same backfill has yet to build.
pub fn describe_blockers(
    statuses: &Statuses,
    blocked: &AssetSets,
    will_build: &AssetSets,
    keep_downstream: bool,
    full_refresh: bool,
) -> Vec<Blocker> {
    if blocked.is_empty() {
        return Vec::new();
    }
    let graph = &statuses.graph;
    let mut planned = will_build.clone();
    planned.add_all(blocked);
    let left_stale = left_stale_by(statuses, &planned, keep_downstream);

    let mut blockers = Vec::new();
    for (asset, set) in blocked.iter() {
        let refusal = RestatementRefusal::of(statuses, asset, full_refresh);
        blockers.extend(refusal.map(|it| it.into_blocker(&graph.asset(asset).spec.name, set)));
        for edge in graph.catalog.needed_inputs(asset) {
            let inputs = graph.upstream_of(edge, set);
            let outside = inputs.difference(planned.get(edge.upstream));
            let outside = outside.difference(statuses.sealed(edge.upstream));
            let having = |status: Status| statuses.with_status(edge.upstream, status, &outside);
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
            // Where an asset reads its own past, one blocked partition blocks all later ones. Only the first
            // cause is worth reporting.
            let is_own_past =
                |problem: InputProblem| problem == InputProblem::Blocked && edge.upstream == asset;
            for (problem, inputs) in problems
                .iter()
                .filter(|(problem, inputs)| !inputs.is_empty() && !is_own_past(*problem))
            {
                // Final inputs have another remedy, and so an entry of their own.
                let final_inputs = graph.final_among(edge.upstream, inputs);
                for inputs in [inputs.difference(&final_inputs), final_inputs] {
                    if !inputs.is_empty() {
                        let readers = graph.readers_among(edge, set, &inputs);
                        blockers.push(blocker(graph, edge, &readers, &inputs, *problem, None));
                    }
                }
            }
            if let Some((too_early, until)) = graph.reading_the_future(edge, set) {
                let no_inputs = PartitionSet::default();
                blockers.push(blocker(
                    graph,
                    edge,
                    &too_early,
                    &no_inputs,
                    InputProblem::NotYet,
                    Some(until),
                ));
            }
        }
    }
    blockers
}

/// Describes how `inputs` block `readers`. `until` is given if the input is a window that is still
/// open, and is when it closes.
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
    let is_final = !graph.final_among(edge.upstream, inputs).is_empty();
    let verb = if readers.len() == 1 { "is" } else { "are" };
    let blocked_by = format!(
        "{} of {} {verb} blocked by",
        words::count(readers.len(), "partition"),
        reader.spec.name
    );
    let name = &input.spec.name;
    let [message, spoken] = match (until, &input.spec.time) {
        (Some(until), Some(time)) => {
            let spoken =
                time::wall_clock(time.zone(), until).strftime("%-d %b %Y %H:%M").to_string();
            [time::format_local(time.zone(), until), spoken]
                .map(|until| format!("{blocked_by} a window of {name} that is open until {until}"))
        }
        _ => {
            let state =
                if problem == InputProblem::LeftStale { "soon stale" } else { problem.as_str() };
            let state = if is_final { format!("final {state}") } else { state.to_owned() };
            let count = words::count(inputs.len(), &format!("{state} partition"));
            [words::shorten(&selection, 80), input.space.spoken(inputs)].map(|which| {
                let which = if which.is_empty() { which } else { format!(" ({which})") };
                format!("{blocked_by} {count} of {name}{which}")
            })
        }
    };
    Blocker {
        message,
        spoken,
        asset: reader.spec.name.clone(),
        blocked: readers.len(),
        input: input.spec.name.clone(),
        inputs: inputs.len(),
        selection,
        problem,
        is_final,
    }
}
