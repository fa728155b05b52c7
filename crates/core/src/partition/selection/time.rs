//! The time half of a selection's term.

use std::ops::Range;

use infill_wire::{Error, Result, words};

use crate::partition::{TimeAxis, TypedTime, Window};
use crate::time::{self, UnixSeconds};

/// The time that a term asks for, before any asset's zone or calendar is applied.
#[derive(Debug, PartialEq)]
pub enum TimeRange {
    /// From one time to another. Both ends are included, and either may be open. A single time such
    /// as `2013-03` is both ends.
    Between(Option<TypedTime>, Option<TypedTime>),
    /// This length of time back from now, as in `last 7d`.
    Last(jiff::SpanFieldwise),
    /// The calendar day before today, in each asset's zone.
    Yesterday,
}

/// What a [`TimeRange`] picks on one time axis.
pub struct MatchedSteps {
    pub existing: Range<u32>,
    /// The range also reached before the first partition or after the last.
    pub was_cut: bool,
}

/// The window that a typed time means, and the steps that overlap it, whether they exist or not.
struct Overlap {
    /// The earlier reading, if the clock repeats the time.
    window: Window,
    steps: Range<i64>,
}

impl TimeRange {
    pub const ALL: Self = Self::Between(None, None);

    /// Reads the head of a term. Square brackets around it are ignored, and `...` is read as `..`.
    pub fn parse(text: &str) -> Result<Self> {
        let text =
            text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text).trim();
        if text.is_empty() || text == "*" {
            return Ok(Self::ALL);
        }
        if text.eq_ignore_ascii_case("yesterday") {
            return Ok(Self::Yesterday);
        }
        if let Some(length) = text.to_ascii_lowercase().strip_prefix("last") {
            return time::parse_length(length.trim())
                .map(|span| Self::Last(span.fieldwise()))
                .ok_or_else(|| {
                    Error::invalid(format!(
                        "`{}` is not a length of time; write last 7d, with m, h, d, w, mo or y",
                        words::shorten(text, 60)
                    ))
                });
        }
        let (from, to) = text.split_once("...").or(text.split_once("..")).unwrap_or((text, text));
        let end =
            |text: &str| (!text.trim().is_empty()).then(|| TypedTime::parse(text)).transpose();
        Ok(Self::Between(end(from)?, end(to)?))
    }

    /// The steps of `axis` that exist at `now` and overlap the range. Fails if the range is
    /// reversed, or if a clock change skipped one of its ends or made it ambiguous.
    pub fn steps(&self, axis: &TimeAxis, now: UnixSeconds) -> Result<MatchedSteps> {
        let existing = axis.existing_steps(now);
        let (oldest, step_count) = (i64::from(existing.start), i64::from(existing.end));
        let wanted = match self {
            Self::Last(length) => {
                let start = time::timestamp(now)
                    .to_zoned_datetime(axis.zone().clone())
                    .checked_sub(length.0);
                let start = start.map_or(axis.boundary(-1), |start| start.timestamp().into());
                let steps = axis.overlapping(Window { start, end: now });
                // "Last" means the partitions that exist, so leaving out the window that is still
                // open does not count as cutting the range.
                steps.start..steps.end.min(step_count.max(steps.start))
            }
            Self::Yesterday => {
                let today = time::day_of_date(time::wall_clock(axis.zone(), now).date());
                overlap(&TypedTime::parse(&time::date_of_day(today - 1).to_string())?, axis)?.steps
            }
            Self::Between(from, to) => {
                let first = from.as_ref().map(|typed| overlap(typed, axis)).transpose()?;
                let last = to.as_ref().map(|typed| overlap(typed, axis)).transpose()?;
                if let (Some(first), Some(last)) = (&first, &last)
                    && from != to
                    && first.window.start >= last.window.end
                {
                    return Err(Error::invalid(
                        "the range is reversed: it ends before it starts; put the earlier date first",
                    ));
                }
                first.map_or(oldest, |first| first.steps.start)
                    ..last.map_or(step_count, |last| last.steps.end)
            }
        };
        let clamp = |step: i64| step.clamp(oldest, step_count) as u32;
        let existing = clamp(wanted.start)..clamp(wanted.end);
        let was_cut =
            wanted.start < oldest || wanted.end > step_count || wanted.start >= step_count;
        Ok(MatchedSteps { existing, was_cut: was_cut && *self != Self::ALL })
    }
}

/// Places a typed time on `axis`. A time of day that the clock repeats is refused as ambiguous only
/// where its two readings pick different partitions.
fn overlap(typed: &TypedTime, axis: &TimeAxis) -> Result<Overlap> {
    let windows = typed.windows(axis.zone())?;
    let steps = axis.overlapping(windows[0]);
    if windows.iter().any(|window| axis.overlapping(*window) != steps) {
        return Err(typed.ambiguity_error(axis.zone()));
    }
    Ok(Overlap { window: windows[0], steps })
}
