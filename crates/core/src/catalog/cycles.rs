//! Proves that no partition can come to depend on itself, although assets may.
//!
//! Say that `balance` reads yesterday's `interest`, and `interest` reads today's `balance`. The
//! assets form a loop, but every trip round it ends a day before it began, so the partitions can be
//! built oldest first. A loop is safe if every trip ends strictly before its start, or if every
//! trip ends strictly after it.
//!
//! Three things keep the proof short. They are put here for a loop that flows to the past, and the
//! future is the mirror image.
//!
//! 1. A later step never reads earlier inputs than an earlier step does. So it is enough to follow
//!    the riskiest input of each link, which is its latest. If that trip ends in the past, all do.
//! 2. A trip can be tried from any asset on it. We start from the asset with the longest windows,
//!    which has the fewest steps to try, then take it out of the loop and go on with the rest.
//! 3. If all the assets share a calendar, every step behaves alike, and one is tried. Otherwise the
//!    answer can depend on the length of a month or on a clock change, so we try enough steps to
//!    meet each such case.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use infill_wire::{Error, Result};

use super::spec::Dependency;
use super::{AssetId, AssetSpec};
use crate::partition::TimeAxis;
use crate::time::SECONDS_PER_DAY;

/// How many years of steps are tried where calendars differ. Weekdays and leap years repeat after
/// 28.
const YEARS_TRIED: i64 = 28;
/// The most steps that are tried. This is over two years of hours, which hold every kind of clock
/// change.
const STEPS_TRIED: i64 = 20_000;

/// Assets that depend on each other, or one that depends on itself.
#[derive(Clone, Debug)]
pub struct AssetLoop {
    /// Its assets, which are adjacent in dependency order.
    pub assets: Range<AssetId>,
    pub flow: LoopFlow,
}

/// Where every trip round a loop ends, going from readers to inputs, compared with where it began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopFlow {
    /// Partitions depend on earlier ones, so the oldest has to be built first.
    Past,
    /// Partitions depend on later ones, so the newest has to be built first.
    Future,
}

/// A dependency whose ends are positions in the configuration, since assets have no ids until they
/// have been ordered.
pub(super) struct Link<'a> {
    pub reader: usize,
    pub input: usize,
    pub dependency: &'a Dependency,
}

/// Finds the way in which the loop of `members` and `links` flows. If it is safe in neither, the
/// error names a trip on which a partition would depend on itself.
pub(super) fn prove_flow(
    specs: &[AssetSpec],
    members: &[usize],
    links: &[&Link],
) -> Result<LoopFlow> {
    let Some(trip) = find_unsafe_trip(specs, members, links, LoopFlow::Past) else {
        return Ok(LoopFlow::Past);
    };
    if find_unsafe_trip(specs, members, links, LoopFlow::Future).is_none() {
        return Ok(LoopFlow::Future);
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

/// Finds a trip round the loop that does not end strictly on the `flow` side of its start.
fn find_unsafe_trip<'a>(
    specs: &[AssetSpec],
    members: &[usize],
    links: &[&'a Link<'a>],
    flow: LoopFlow,
) -> Option<Vec<&'a Link<'a>>> {
    let axis = |member: usize| specs[member].time.as_ref();
    let mut members = members.to_vec();
    members
        .sort_by_key(|member| Reverse(axis(*member).map_or(i64::MAX, TimeAxis::typical_seconds)));
    // A unit is a calendar of its own.
    let has_no_unit = links.iter().all(|link| link.dependency.time.unit.is_none());
    let one_calendar = has_no_unit
        && members.iter().all(|member| match (axis(*member), axis(members[0])) {
            (Some(this), Some(first)) => this.shares_calendar(first),
            _ => false,
        });
    let mut links = links.to_vec();
    for start in members {
        let steps_to_try = match axis(start) {
            Some(axis) if !one_calendar => {
                (YEARS_TRIED * 366 * SECONDS_PER_DAY / axis.typical_seconds()).min(STEPS_TRIED)
            }
            _ => 1,
        };
        if let Some(trip) = (0..steps_to_try)
            .find_map(|step| find_unsafe_trip_from(specs, &links, start, step, flow))
        {
            return Some(trip);
        }
        // Every trip through `start` is safe, so later assets need not try those again.
        links.retain(|link| link.reader != start && link.input != start);
    }
    None
}

/// The riskiest step of an asset that has been reached, and the links that led to it.
struct Reach<'a> {
    step: i64,
    trip: Vec<&'a Link<'a>>,
}

/// Finds an unsafe trip that begins at `step` of the asset `start`.
///
/// It keeps the riskiest step of each asset that this step reads, directly or not. As in the
/// Bellman-Ford algorithm, each round follows the links from the assets whose step has just moved,
/// and no trip needs more rounds than there are links.
fn find_unsafe_trip_from<'a>(
    specs: &[AssetSpec],
    links: &[&'a Link<'a>],
    start: usize,
    step: i64,
    flow: LoopFlow,
) -> Option<Vec<&'a Link<'a>>> {
    let is_riskier =
        |this: i64, that: i64| if flow == LoopFlow::Past { this > that } else { this < that };
    let is_timed = specs[start].time.is_some();
    let mut riskiest: HashMap<usize, Reach> = [(start, Reach { step, trip: Vec::new() })].into();
    let mut moved = vec![start];
    for _ in 0..links.len() {
        let readers = std::mem::take(&mut moved);
        for link in links.iter().filter(|link| readers.contains(&link.reader)) {
            let Reach { step: from, trip } = &riskiest[&link.reader];
            let read = match (&specs[link.reader].time, &specs[link.input].time) {
                (Some(reader), Some(input)) if is_timed => {
                    let read = link.dependency.time.inputs_of(*from..from + 1, reader, input);
                    if flow == LoopFlow::Past { read.end - 1 } else { read.start }
                }
                // An asset without time reads, and is read by, every step. So any trip through
                // one can end at the very step where it began.
                _ => step,
            };
            let trip = [&trip[..], &[*link]].concat();
            if link.input == start {
                if !is_riskier(step, read) {
                    return Some(trip);
                }
            } else if riskiest.get(&link.input).is_none_or(|best| is_riskier(read, best.step)) {
                riskiest.insert(link.input, Reach { step: read, trip });
                moved.push(link.input);
            }
        }
        if moved.is_empty() {
            break;
        }
    }
    None
}
