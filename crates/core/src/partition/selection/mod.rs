//! The one selection language of the browser, the command line and the API.

mod syntax;
mod time;

use infill_wire::{Error, Result, words};
pub use syntax::quote;

use self::syntax::{KeyPattern, Term};
use self::time::TimeRange;
use super::{Partition, PartitionSet, Space, Span};
use crate::time::UnixSeconds;

/// The key of an unpartitioned asset, as a selection.
pub const EMPTY_KEY: &str = "\"\"";

/// An asset that a selection is applied to.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'a str,
    pub space: &'a Space,
}

/// The partitions of each target that `text` picks at `now`, and warnings about cut ranges.
pub fn select(
    text: &str,
    targets: &[Target],
    now: UnixSeconds,
) -> Result<(Vec<PartitionSet>, Vec<String>)> {
    let terms = syntax::parse(text)?;
    if terms.is_empty() {
        let everything = targets.iter().map(|it| it.space.across(0..it.space.len(now)));
        return Ok((everything.collect(), Vec::new()));
    }
    let mut sets = vec![PartitionSet::default(); targets.len()];
    let mut warnings = Vec::new();
    for term in &terms {
        apply(term, targets, now, &mut sets, &mut warnings)?;
    }
    Ok((sets, warnings))
}

/// The one partition that `text` names. A key is taken as it is, without quotes.
pub fn select_one(text: &str, target: Target, now: UnixSeconds) -> Result<Partition> {
    let space = target.space;
    let literal = match (&space.time, text.split_once('|')) {
        (Some(_), Some((time, key))) => {
            space.lane_of(key).map(|_| format!("{time}|{}", quote(key)))
        }
        (None, _) if !text.is_empty() => space.lane_of(text).map(|_| quote(text)),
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

fn apply(
    term: &Term,
    targets: &[Target],
    now: UnixSeconds,
    sets: &mut [PartitionSet],
    warnings: &mut Vec<String>,
) -> Result<()> {
    if term.text == EMPTY_KEY {
        if targets.iter().any(|it| *it.space != Space::default()) {
            return Err(Error::invalid("the selection is empty; leave it out for everything"));
        }
        sets.iter_mut().for_each(|set| set.insert(Span::new(0, 0..1)));
        return Ok(());
    }
    let bare_key = term.bare_key();
    let lanes_for_bare_key = |space: &Space| match (&bare_key, &space.time) {
        (Some(pattern), None) if space.keys.is_some() => pattern.lanes(space),
        _ => Vec::new(),
    };
    let names_a_key = targets.iter().any(|it| !lanes_for_bare_key(it.space).is_empty());
    let range = read_time(term, targets, names_a_key)?;

    if let Some(pattern) = term.key.as_ref().filter(|pattern| !pattern.is_everything()) {
        let has_it = |it: &Target| it.space.keys.is_some() && !pattern.lanes(it.space).is_empty();
        if !targets.iter().any(has_it) {
            return Err(unknown_key(pattern, targets));
        }
    }

    let mut matched_time = false;
    for (target, set) in targets.iter().zip(sets) {
        let space = target.space;
        let mut lanes = lanes_for_bare_key(space);
        if lanes.is_empty() {
            lanes = match (&term.key, &space.keys) {
                (Some(pattern), Some(_)) => pattern.lanes(space),
                (None, Some(_)) if range.is_none() => Vec::new(),
                _ => (0..space.lanes()).collect(),
            };
        }
        let len = space.len(now);
        let mut steps = 0..len;
        if let (Some(axis), Some(range)) = (&space.time, &range) {
            let (wanted, was_cut) =
                range.steps(axis, now).map_err(|error| error.at(target.name))?;
            steps = wanted;
            if was_cut && !lanes.is_empty() {
                let (term, what) = (&term.text, existing(target, now));
                warnings.push(format!("`{term}` was cut to the partitions that exist: {what}"));
            }
            matched_time |= !steps.is_empty() && !lanes.is_empty();
        }
        lanes.into_iter().for_each(|lane| set.insert(Span::new(lane, steps.clone())));
    }
    if range.is_some_and(|range| range != TimeRange::ALL) && !matched_time && !names_a_key {
        let timed = targets.iter().filter(|it| it.space.time.is_some());
        let extents: Vec<String> = timed.take(3).map(|it| existing(it, now)).collect();
        let (term, extents) = (&term.text, extents.join("; "));
        return Err(Error::invalid(format!("`{term}` matches no partition: {extents}")));
    }
    Ok(())
}

/// The term's time, or `None` if the term is a key of an asset without time.
fn read_time(term: &Term, targets: &[Target], names_a_key: bool) -> Result<Option<TimeRange>> {
    let any_timed = targets.iter().any(|it| it.space.time.is_some());
    let error = match TimeRange::parse(&term.head) {
        Ok(range) if any_timed || range == TimeRange::ALL => return Ok(Some(range)),
        Ok(_) => Error::invalid(format!(
            "`{}` selects by time, but no chosen asset has a time axis; leave it out",
            term.head
        )),
        Err(error) => error,
    };
    let Some(pattern) = term.bare_key() else { return Err(error) };
    let mut with_both_axes =
        targets.iter().filter(|it| it.space.time.is_some() && it.space.keys.is_some());
    if with_both_axes.any(|it| names_a_key || !pattern.lanes(it.space).is_empty()) {
        return Err(Error::invalid(format!(
            "`{0}` is not a date; on an asset with time, a key comes after a bar: write `|{0}`",
            term.text
        )));
    }
    if names_a_key {
        Ok(None)
    } else if !any_timed && targets.iter().any(|it| it.space.keys.is_some()) {
        Err(unknown_key(&pattern, targets))
    } else {
        Err(error)
    }
}

fn unknown_key(pattern: &KeyPattern, targets: &[Target]) -> Error {
    let axes = targets.iter().filter_map(|it| it.space.keys.as_ref());
    let known: Vec<&str> = axes.flat_map(|keys| keys.names()).map(String::as_str).collect();
    let hint = if known.is_empty() {
        "none of them has keys".to_owned()
    } else {
        crate::text::suggest(&pattern.text, known)
    };
    let key = words::shorten(&pattern.text, 60);
    Error::invalid(format!("no chosen asset has the key `{key}`; {hint}"))
}

fn existing(target: &Target, now: UnixSeconds) -> String {
    match (&target.space.time, i64::from(target.space.len(now))) {
        (Some(axis), len @ 1..) => {
            format!("{} has {}..{}", target.name, axis.label(0), axis.label(len - 1))
        }
        _ => format!("{} has none yet", target.name),
    }
}
