//! The time half of a selection's term.

use std::ops::Range;

use infill_wire::{Error, Result, words};

use crate::partition::{TimeAxis, When, Window};
use crate::time;
use crate::time::UnixSeconds;

#[derive(Debug, PartialEq)]
pub enum TimeRange {
    /// Both ends are included, and either may be open.
    Between(Option<When>, Option<When>),
    Last(jiff::SpanFieldwise),
}

impl TimeRange {
    pub const ALL: Self = Self::Between(None, None);

    pub fn parse(text: &str) -> Result<Self> {
        let text =
            text.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(text).trim();
        if text.is_empty() || text == "*" {
            return Ok(Self::ALL);
        }
        if let Some(length) = text.to_ascii_lowercase().strip_prefix("last") {
            return last(length.trim()).map(|span| Self::Last(span.fieldwise())).ok_or_else(|| {
                Error::invalid(format!(
                    "`{}` is not a length of time; write last 7d, with m, h, d, w, mo or y",
                    words::shorten(text, 60)
                ))
            });
        }
        let (from, to) = text.split_once("...").or(text.split_once("..")).unwrap_or((text, text));
        let end = |text: &str| (!text.trim().is_empty()).then(|| When::parse(text)).transpose();
        Ok(Self::Between(end(from)?, end(to)?))
    }

    /// The existing steps that overlap the range, and whether it reached beyond them.
    pub fn steps(&self, axis: &TimeAxis, now: UnixSeconds) -> Result<(Range<u32>, bool)> {
        let len = i64::from(axis.len(now));
        let wanted = match self {
            Self::Last(length) => {
                let start = time::timestamp(now)
                    .to_zoned_datetime(axis.zone().clone())
                    .checked_sub(length.0);
                let start = start.map_or(axis.boundary(-1), |start| start.timestamp().into());
                let steps = axis.overlapping(Window { start, end: now });
                // The window that is still open was never asked for.
                steps.start..steps.end.min(len.max(steps.start))
            }
            Self::Between(from, to) => {
                let first = from.as_ref().map(|when| overlap(when, axis)).transpose()?;
                let last = to.as_ref().map(|when| overlap(when, axis)).transpose()?;
                if let (Some((first, _)), Some((last, _))) = (&first, &last)
                    && from != to
                    && first.start >= last.end
                {
                    return Err(Error::invalid(
                        "the range is reversed: it ends before it starts; put the earlier date first",
                    ));
                }
                first.map_or(0, |(_, steps)| steps.start)..last.map_or(len, |(_, steps)| steps.end)
            }
        };
        let existing = wanted.start.clamp(0, len) as u32..wanted.end.clamp(0, len) as u32;
        let was_cut = wanted.start < 0 || wanted.end > len || wanted.start >= len;
        Ok((existing, was_cut && *self != Self::ALL))
    }
}

/// A repeated time of day is only ambiguous where its two readings pick different partitions.
fn overlap(when: &When, axis: &TimeAxis) -> Result<(Window, Range<i64>)> {
    let windows = when.windows(axis.zone())?;
    let steps = axis.overlapping(windows[0]);
    if windows.iter().any(|window| axis.overlapping(*window) != steps) {
        return Err(when.ambiguity(axis.zone()));
    }
    Ok((windows[0], steps))
}

fn last(text: &str) -> Option<jiff::Span> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let count: i64 = digits.parse().ok().filter(|count| *count > 0)?;
    let span = jiff::Span::new();
    match unit.trim() {
        "m" | "min" | "mins" | "minute" | "minutes" => span.try_minutes(count).ok(),
        "h" | "hour" | "hours" => span.try_hours(count).ok(),
        "d" | "day" | "days" => span.try_days(count).ok(),
        "w" | "week" | "weeks" => span.try_weeks(count).ok(),
        "mo" | "month" | "months" => span.try_months(count).ok(),
        "y" | "year" | "years" => span.try_years(count).ok(),
        _ => None,
    }
}
