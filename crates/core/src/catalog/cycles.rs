//! Puts assets in dependency order, and proves that no partition can come to depend on itself.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::ops::Range;

use infill_wire::{Error, Result};
use petgraph::graph::{DiGraph, NodeIndex};

use super::spec::Dependency;
use super::{AssetId, AssetSpec, Offsets, unknown_asset};
use crate::partition::TimeAxis;

/// Weekdays and leap years repeat after 28 years, and two years of hours hold every clock change.
const YEARS_TRIED: i64 = 28;
const STEPS_TRIED: i64 = 20_000;

/// Assets that depend on each other, or one that depends on itself.
#[derive(Clone, Debug)]
pub struct Loop {
    pub assets: Range<AssetId>,
    pub flow: Flow,
}

/// Where every trip round a loop ends, compared with where it began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    Past,
    Future,
}

struct Link<'a> {
    reader: usize,
    input: usize,
    dependency: &'a Dependency,
}

/// Keeps the file's order where dependencies leave a choice.
pub fn order(specs: Vec<AssetSpec>) -> Result<(Vec<AssetSpec>, Vec<Loop>)> {
    let links = link(&specs)?;
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<NodeIndex> = specs.iter().map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(links.iter().map(|link| (nodes[link.input], nodes[link.reader])));
    let mut groups: Vec<Vec<usize>> = petgraph::algo::kosaraju_scc(&graph)
        .into_iter()
        .map(|group| group.into_iter().map(NodeIndex::index).collect::<BTreeSet<_>>())
        .map(|group| group.into_iter().collect())
        .collect();
    groups.sort();

    let mut group_of = vec![0; specs.len()];
    for (group, members) in groups.iter().enumerate() {
        members.iter().for_each(|member| group_of[*member] = group);
    }
    let mut inner: Vec<Vec<&Link>> = vec![Vec::new(); groups.len()];
    let mut readers: Vec<Vec<usize>> = vec![Vec::new(); groups.len()];
    let mut unplaced_inputs = vec![0; groups.len()];
    for link in &links {
        let (reader, input) = (group_of[link.reader], group_of[link.input]);
        if reader == input {
            inner[reader].push(link);
        } else {
            readers[input].push(reader);
            unplaced_inputs[reader] += 1;
        }
    }

    let mut free: BinaryHeap<Reverse<usize>> =
        (0..groups.len()).filter(|group| unplaced_inputs[*group] == 0).map(Reverse).collect();
    let (mut sorted, mut loops) = (Vec::new(), Vec::new());
    while let Some(Reverse(group)) = free.pop() {
        if !inner[group].is_empty() {
            let flow = flow(&specs, &groups[group], &inner[group])?;
            loops.push(Loop { assets: sorted.len()..sorted.len() + groups[group].len(), flow });
        }
        sorted.extend(groups[group].iter().map(|member| specs[*member].clone()));
        for reader in &readers[group] {
            unplaced_inputs[*reader] -= 1;
            if unplaced_inputs[*reader] == 0 {
                free.push(Reverse(*reader));
            }
        }
    }
    Ok((sorted, loops))
}

fn link(specs: &[AssetSpec]) -> Result<Vec<Link<'_>>> {
    let index: HashMap<&str, usize> =
        specs.iter().enumerate().map(|(i, it)| (&*it.name, i)).collect();
    let mut links = Vec::new();
    for (reader, spec) in specs.iter().enumerate() {
        for dependency in &spec.depends_on {
            let input = *index.get(&*dependency.asset).ok_or_else(|| {
                let error = unknown_asset(&dependency.asset, specs.iter().map(|it| &*it.name));
                Error::invalid(error.message).at(&dependency.place)
            })?;
            let untimed = [spec, &specs[input]].into_iter().find(|it| it.time.is_none());
            if let Some(untimed) = untimed.filter(|_| dependency.offsets != Offsets::default()) {
                return Err(Error::invalid(format!(
                    "{}: `offsets` need a time axis at both ends, and {} has none; remove them",
                    dependency.place, untimed.name
                )));
            }
            links.push(Link { reader, input, dependency });
        }
    }
    Ok(links)
}

fn flow(specs: &[AssetSpec], members: &[usize], links: &[&Link]) -> Result<Flow> {
    let Some(trip) = bad_trip(specs, members, links, Flow::Past) else { return Ok(Flow::Past) };
    if bad_trip(specs, members, links, Flow::Future).is_none() {
        return Ok(Flow::Future);
    }
    let mut path = vec![&*specs[trip[0].reader].name];
    path.extend(trip.iter().map(|link| &*specs[link.input].name));
    Err(Error::invalid(format!(
        "{}: this makes a cycle, {}, in which a partition would depend on itself; remove a \
         dependency, or point it far enough into the past with offsets such as [-1, -1]",
        trip[trip.len() - 1].dependency.place,
        path.join(" -> ")
    )))
}

/// A trip round the loop that does not end strictly on the `flow` side of its start.
///
/// Mappings keep order, so it is enough to follow each link's latest (or earliest) input, and to
/// try each cycle from just one of its assets: the coarsest, which has the fewest steps to try.
fn bad_trip<'a>(
    specs: &[AssetSpec],
    members: &[usize],
    links: &[&'a Link<'a>],
    flow: Flow,
) -> Option<Vec<&'a Link<'a>>> {
    let axis = |member: usize| specs[member].time.as_ref();
    let mut members = members.to_vec();
    members
        .sort_by_key(|member| Reverse(axis(*member).map_or(i64::MAX, TimeAxis::typical_seconds)));
    let one_calendar = members.iter().all(|member| match (axis(*member), axis(members[0])) {
        (Some(this), Some(first)) => this.shares_calendar(first),
        _ => false,
    });
    let mut links = links.to_vec();
    for start in members {
        let steps = match axis(start) {
            Some(axis) if !one_calendar => {
                (YEARS_TRIED * 366 * 86_400 / axis.typical_seconds()).min(STEPS_TRIED)
            }
            _ => 1,
        };
        if let Some(trip) =
            (0..steps).find_map(|step| return_trip(specs, &links, start, step, flow))
        {
            return Some(trip);
        }
        links.retain(|link| link.reader != start && link.input != start);
    }
    None
}

/// Finds the furthest step of each asset that `step` of `start` reads, directly or not.
fn return_trip<'a>(
    specs: &[AssetSpec],
    links: &[&'a Link<'a>],
    start: usize,
    step: i64,
    flow: Flow,
) -> Option<Vec<&'a Link<'a>>> {
    let beyond = |this: i64, that: i64| if flow == Flow::Past { this > that } else { this < that };
    let is_timed = specs[start].time.is_some();
    let mut furthest: HashMap<usize, (i64, Vec<&Link>)> = [(start, (step, Vec::new()))].into();
    let mut moved = vec![start];
    for _ in 0..links.len() {
        let readers = std::mem::take(&mut moved);
        for link in links.iter().filter(|link| readers.contains(&link.reader)) {
            let (from, trip) = &furthest[&link.reader];
            let read = match (&specs[link.reader].time, &specs[link.input].time) {
                (Some(reader), Some(input)) if is_timed => {
                    let Offsets { first, last } = link.dependency.offsets;
                    let read = reader.translate(from + first..from + last + 1, input);
                    if flow == Flow::Past { read.end - 1 } else { read.start }
                }
                // An asset without time reads all of it, so any way back is a cycle.
                _ => step,
            };
            let trip = [&trip[..], &[*link]].concat();
            if link.input == start {
                if !beyond(step, read) {
                    return Some(trip);
                }
            } else if furthest.get(&link.input).is_none_or(|(best, _)| beyond(read, *best)) {
                furthest.insert(link.input, (read, trip));
                moved.push(link.input);
            }
        }
        if moved.is_empty() {
            break;
        }
    }
    None
}
