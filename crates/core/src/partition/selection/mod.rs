//! The language in which people select partitions, in the browser, the command line and the API.
//!
//! A selection is a list of terms, separated by commas or line breaks, and picks whatever any term
//! picks. An empty selection picks everything. A term is `TIME`, `TIME|KEY`, `|KEY`, or a bare
//! `KEY` for an asset without time:
//!
//! | Term | Picks |
//! |---|---|
//! | `2013-03` | All that overlaps that month |
//! | `2013-Q2`, `2013-W05` | All that overlaps that quarter, or that ISO week |
//! | `2013-03-01..2013-03-10` | Both ends and all between; either end may be left out |
//! | `last 7d` | All that overlaps the last seven days |
//! | `yesterday` | All that overlaps the day before today |
//! | `2013-03\|EWR`, `\|E*` | One key in that month; the keys that match a glob, at any time |
//! | `2013-03\|eu\|*`, `\|product=tea` | Values of named axes, by their places or their names |
//! | `"a,b"` | A key taken literally |
//!
//! One selection applies to several assets at once, which are its targets. Each reads the times in
//! its own zone, and ignores the half of a term for which it has no axis. A key that no target has,
//! or a time in which none has a partition, is an error, because it is probably mistyped. A range
//! that reaches only partly beyond what exists is cut, with a warning.
//!
//! `syntax` cuts the text into terms, `time` and `keys` read their halves, and this file applies them.

mod keys;
mod syntax;
mod time;

use infill_wire::{Error, Result, words};
pub use keys::{quote_key, quote_value};

use self::keys::KeyFilter;
use self::syntax::Term;
use self::time::TimeRange;
use super::{Partition, PartitionSet, PartitionSpace, Span};
use crate::time::UnixSeconds;

/// The selection that names the one partition of an unpartitioned asset, whose key is empty.
pub const EMPTY_KEY: &str = "\"\"";

/// An asset that a selection is applied to.
#[derive(Clone, Copy)]
pub struct SelectionTarget<'a> {
    pub name: &'a str,
    pub space: &'a PartitionSpace,
}

/// Returns the partitions that `text` picks at `now`, as one set for each target in their order,
/// and a warning for each range that was cut to what exists.
pub fn select(
    text: &str,
    targets: &[SelectionTarget],
    now: UnixSeconds,
) -> Result<(Vec<PartitionSet>, Vec<String>)> {
    let terms = syntax::parse(text)?;
    if terms.is_empty() {
        let everything = targets
            .iter()
            .map(|target| target.space.across_lanes(target.space.existing_steps(now)));
        return Ok((everything.collect(), Vec::new()));
    }
    let mut sets = vec![PartitionSet::default(); targets.len()];
    let mut warnings = Vec::new();
    for term in &terms {
        apply_term(term, targets, now, &mut sets, &mut warnings)?;
    }
    Ok((sets, warnings))
}

/// Whether `text` has terms, and each of them names a time. A term that is also the name of a
/// target's key, as `2024` may be, counts as that key.
pub fn is_by_time(text: &str, targets: &[SelectionTarget]) -> bool {
    let names_a_time = |term: &Term| {
        TimeRange::parse(term.head).is_ok_and(|range| range != TimeRange::ALL)
            && targets.iter().all(|target| lanes_of_bare_key(term, target.space).is_empty())
    };
    syntax::parse(text).is_ok_and(|terms| !terms.is_empty() && terms.iter().all(names_a_time))
}

/// The one partition that `text` names; it is an error if it names more or none. A key that the
/// asset has needs no quotes here, so a partition's key can be pasted as it is shown.
pub fn select_one(text: &str, target: SelectionTarget, now: UnixSeconds) -> Result<Partition> {
    let space = target.space;
    let literal = match (&space.time, text.split_once('|')) {
        (Some(_), Some((time, key))) => {
            space.lane_of(key).map(|_| format!("{time}|{}", quote_key(key)))
        }
        (None, _) if !text.is_empty() => space.lane_of(text).map(|_| quote_key(text)),
        _ => None,
    };
    let set = select(literal.as_deref().unwrap_or(text), &[target], now)?.0.remove(0);
    match (set.len(), set.oldest()) {
        (1, Some(partition)) => Ok(partition),
        (count, Some(first)) => Err(Error::invalid(format!(
            "`{text}` matches {} of {}; name one, such as {}",
            words::count(count, "partition"),
            target.name,
            words::shell_word(&space.key(first))
        ))),
        (_, None) => Err(Error::invalid(format!("{} has no partitions yet", target.name))),
    }
}

/// Adds what `term` picks of each target to that target's entry in `sets`.
fn apply_term(
    term: &Term,
    targets: &[SelectionTarget],
    now: UnixSeconds,
    sets: &mut [PartitionSet],
    warnings: &mut Vec<String>,
) -> Result<()> {
    if term.text == EMPTY_KEY {
        return apply_empty_key(targets, sets);
    }
    let names_a_key =
        targets.iter().any(|target| !lanes_of_bare_key(term, target.space).is_empty());
    let range = read_time(term, targets, names_a_key)?;
    if !names_a_key {
        check_key_is_known(term, targets)?;
    }

    let mut matched_time = false;
    for (target, set) in targets.iter().zip(sets) {
        let lanes = picked_lanes(term, target.space, range.is_some());
        let mut steps = target.space.existing_steps(now);
        if let (Some(axis), Some(range)) = (&target.space.time, &range) {
            let matched = range.steps(axis, now).map_err(|error| error.at(target.name))?;
            steps = matched.existing;
            if matched.was_cut && !lanes.is_empty() {
                let (term, extent) = (&term.text, describe_extent(target, now));
                warnings.push(format!("`{term}` was cut to the partitions that exist: {extent}"));
            }
            matched_time |=
                lanes.iter().any(|lane| !target.space.span_in(*lane, &steps).is_empty());
        }
        lanes.into_iter().for_each(|lane| set.insert(target.space.span_in(lane, &steps)));
    }
    if range.is_some_and(|range| range != TimeRange::ALL) && !matched_time && !names_a_key {
        return Err(nothing_matched(term, targets, now));
    }
    Ok(())
}

/// Picks the one partition of each target. It fails if any target is partitioned, because there
/// `""` is likely a mistake, such as a variable that was not set.
fn apply_empty_key(targets: &[SelectionTarget], sets: &mut [PartitionSet]) -> Result<()> {
    if targets.iter().any(|target| *target.space != PartitionSpace::default()) {
        return Err(Error::invalid("the selection is empty; leave it out for everything"));
    }
    sets.iter_mut().for_each(|set| set.insert(Span::new(0, 0..1)));
    Ok(())
}

/// The lanes that the whole term names. It can name some only where there are keys and no time.
fn lanes_of_bare_key(term: &Term, space: &PartitionSpace) -> Vec<u32> {
    let key = term.as_key();
    if space.time.is_none() && key.fits(space) { key.lanes(space) } else { Vec::new() }
}

/// The lanes of `space` that `term` picks. `head_is_time` says whether its head was read as a time.
fn picked_lanes(term: &Term, space: &PartitionSpace, head_is_time: bool) -> Vec<u32> {
    let named = lanes_of_bare_key(term, space);
    if !named.is_empty() {
        return named;
    }
    match (&term.key, &space.keys) {
        // The term is a key of another target, which has more axes than this one or other keys.
        (_, Some(_)) if !head_is_time && space.named_axes().is_empty() => Vec::new(),
        (_, Some(_)) if !head_is_time => term.as_key().lanes(space),
        (Some(key), Some(_)) => key.lanes(space),
        _ => (0..space.lane_count()).collect(),
    }
}

/// Refuses a key after the bar that no target has, since it is probably mistyped.
fn check_key_is_known(term: &Term, targets: &[SelectionTarget]) -> Result<()> {
    let Some(key) = term.key.as_ref().filter(|key| key.parts != ["*"]) else { return Ok(()) };
    let has_key =
        |target: &SelectionTarget| key.fits(target.space) && !key.lanes(target.space).is_empty();
    if targets.iter().any(has_key) {
        return Ok(());
    }
    if key.parts.len() > 1 && targets.iter().all(|target| target.space.named_axes().is_empty()) {
        return Err(Error::invalid(format!(
            "`{}` has more than one bar; write a range as 2013-03-01..2013-03-10|EWR, and put a key \
             that holds a bar in double quotes",
            term.text
        )));
    }
    Err(unknown_key(key, targets))
}

/// The error for a time in which no target has partitions. It says which times a few of them have.
fn nothing_matched(term: &Term, targets: &[SelectionTarget], now: UnixSeconds) -> Error {
    let timed = targets.iter().filter(|target| target.space.time.is_some());
    let describe = |target: &SelectionTarget| {
        let (space, extent) = (target.space, describe_extent(target, now));
        let only_key =
            term.key.as_ref().map(|key| key.lanes(space)).filter(|lanes| lanes.len() == 1);
        let lifetime =
            only_key.and_then(|lanes| Some((lanes[0], space.keys.as_ref()?.lifetime(lanes[0])?)));
        match lifetime {
            Some((lane, lifetime)) => format!("{extent}, and {} {lifetime}", space.lane_name(lane)),
            None => extent,
        }
    };
    let extents: Vec<String> = timed.take(3).map(describe).collect();
    Error::invalid(format!("`{}` matches no partition: {}", term.text, extents.join("; ")))
}

/// Reads the head of `term` as a time. Returns `None` if it is instead a key of a target without
/// time, which `names_a_key` says. Otherwise the error is about whichever was probably meant.
fn read_time(
    term: &Term,
    targets: &[SelectionTarget],
    names_a_key: bool,
) -> Result<Option<TimeRange>> {
    let any_timed = targets.iter().any(|target| target.space.time.is_some());
    let error = match TimeRange::parse(term.head) {
        Ok(range) if any_timed || range == TimeRange::ALL => return Ok(Some(range)),
        Ok(_) => Error::invalid(format!(
            "`{}` selects by time, but no chosen asset has a time axis; leave it out, or add + \
             after an asset's name to apply it to the dependants that have one",
            term.head
        )),
        Err(error) => error,
    };
    let pattern = term.as_key();
    if term.key.is_some()
        && !targets.iter().any(|target| pattern.parts.len() <= target.space.named_axes().len())
    {
        return Err(error);
    }
    let mut with_both_axes =
        targets.iter().filter(|target| target.space.time.is_some() && target.space.keys.is_some());
    if with_both_axes.any(|target| {
        names_a_key || (pattern.fits(target.space) && !pattern.lanes(target.space).is_empty())
    }) {
        return Err(Error::invalid(format!(
            "`{0}` is not a date; on an asset with time, a key comes after a bar: write `|{0}`",
            term.text
        )));
    }
    if names_a_key {
        Ok(None)
    } else if !any_timed && targets.iter().any(|target| target.space.keys.is_some()) {
        Err(unknown_key(&pattern, targets))
    } else {
        Err(error)
    }
}

/// The error for a key that no target has, with a hint at those that they do have.
fn unknown_key(filter: &KeyFilter, targets: &[SelectionTarget]) -> Error {
    let key_axes = || targets.iter().filter_map(|target| target.space.keys.as_ref());
    let axes: Vec<&str> = key_axes().flat_map(|keys| keys.axes()).map(String::as_str).collect();
    if let Some(axis) =
        filter.named_axes().find(|axis| !axes.is_empty() && !axes.contains(&&**axis))
    {
        let (hint, axis) = (crate::text::suggest(&axis, axes), words::shorten(&axis, 60));
        return Error::invalid(format!("no chosen asset has the axis `{axis}`; {hint}"));
    }
    let known: Vec<&str> = key_axes().flat_map(|keys| keys.names()).map(String::as_str).collect();
    let hint = match key_axes().find(|keys| !keys.axes().is_empty()) {
        _ if known.is_empty() => "none of them has keys".to_owned(),
        Some(keys)
            if filter.parts.len() != keys.axes().len() || filter.named_axes().next().is_some() =>
        {
            let example =
                keys.names().first().map(|key| format!(", such as {key}")).unwrap_or_default();
            format!("a key is {}{example}", keys.axes().join("|"))
        }
        _ => crate::text::suggest(&filter.text(), known),
    };
    let key = words::shorten(&filter.text(), 60);
    Error::invalid(format!("no chosen asset has the key `{key}`; {hint}"))
}

/// Says which times a target has, as in `flights has 2013-01-01..2013-12-31`.
fn describe_extent(target: &SelectionTarget, now: UnixSeconds) -> String {
    match (&target.space.time, target.space.existing_steps(now)) {
        (Some(axis), steps) if !steps.is_empty() => {
            let [first, last] = [steps.start, steps.end - 1].map(|step| axis.label(step.into()));
            let days = axis
                .calendar_name
                .as_ref()
                .map(|name| format!(", on the days of the {name} calendar"));
            let expired = if steps.start > 0 { ", and earlier ones have expired" } else { "" };
            format!("{} has {first}..{last}{}{expired}", target.name, days.unwrap_or_default())
        }
        (_, steps) if steps.start > 0 => format!("all of {} has expired", target.name),
        _ => format!("{} has none yet", target.name),
    }
}
