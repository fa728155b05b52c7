//! Names partitions as people say them, such as "1–31 Mar 2013". Unlike a selection, this is never
//! read back.

use infill_wire::words;
use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use super::{PartitionSet, PartitionSpace, Period, Window};
use crate::time;

/// With more stretches of time or keys than this, only their number and their extent are given.
const MOST_NAMED: usize = 3;

impl PartitionSpace {
    /// Such as "13 Feb 2013 for EWR". It is empty for an unpartitioned asset, and for an empty set.
    pub fn spoken(&self, set: &PartitionSet) -> String {
        let mut lanes: Vec<u32> = set.spans().map(|span| span.lane).collect();
        lanes.dedup();
        let keys = if lanes.len() <= MOST_NAMED {
            let names = lanes.iter().map(|lane| words::shorten(self.lane_name(*lane), 60));
            words::list(&names.collect::<Vec<_>>())
        } else {
            words::count(lanes.len() as u64, "key")
        };
        let has_every_key = lanes.len() == self.lane_count() as usize || self.is_whole_in_time(set);
        match self.spoken_time(set) {
            Some(time) if has_every_key => time,
            Some(time) => format!("{time} for {keys}"),
            None => keys,
        }
    }

    fn spoken_time(&self, set: &PartitionSet) -> Option<String> {
        let axis = self.time.as_ref()?;
        let name = |first: u32, end: u32| {
            let window = axis.window(first.into()..end.into());
            let whole_periods = |format: &str| {
                let name =
                    |instant| time::wall_clock(axis.zone(), instant).strftime(format).to_string();
                let (first, last) = (name(window.start), name(window.end - 1));
                if first == last { first } else { format!("{first} – {last}") }
            };
            match axis.period() {
                Period::Month => whole_periods("%b %Y"),
                Period::Quarter => whole_periods("Q%q %Y"),
                Period::Year => whole_periods("%Y"),
                _ => spoken_window(axis.zone(), window),
            }
        };
        let in_any_lane = set.in_any_lane();
        if (1..=MOST_NAMED).contains(&in_any_lane.span_count()) {
            let names = in_any_lane.spans().map(|span| name(span.steps.start, span.steps.end));
            return Some(words::list(&names.collect::<Vec<_>>()));
        }
        let extent = name(in_any_lane.oldest()?.step, in_any_lane.newest()?.step + 1);
        Some(format!("parts of {extent}"))
    }
}

/// Whole days are named by their first and last, and anything else by its start and its end.
pub fn spoken_window(zone: &TimeZone, Window { start, end }: Window) -> String {
    let wall = |instant| time::wall_clock(zone, instant);
    let starts_a_day = |instant| {
        wall(instant).time() == Time::midnight() || wall(instant - 1).date() != wall(instant).date()
    };
    let (first, last) = (wall(start), wall(end - 1));
    let write = |wall: DateTime, format: &str| wall.strftime(format).to_string();
    let (day, minute) = ("%-d %b %Y", "%-d %b %Y %H:%M");
    match (starts_a_day(start) && starts_a_day(end), first.date() == last.date()) {
        (false, true) => format!("{}–{}", write(first, minute), write(wall(end), "%H:%M")),
        (false, false) => format!("{} – {}", write(first, minute), write(wall(end), minute)),
        (true, true) => write(first, day),
        (true, false) if first.year() != last.year() => {
            format!("{} – {}", write(first, day), write(last, day))
        }
        (true, false) if first.month() != last.month() => {
            format!("{} – {}", write(first, "%-d %b"), write(last, day))
        }
        (true, false) => format!("{}–{}", first.day(), write(last, day)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_reads_as_people_say_it() {
        let zone = TimeZone::get("America/New_York").unwrap();
        let instant = |text: &str| text.parse::<jiff::Timestamp>().unwrap().into();
        for (start, end, spoken) in [
            ("2013-03-01T05:00Z", "2013-04-01T04:00Z", "1–31 Mar 2013"),
            ("2013-03-10T05:00Z", "2013-03-11T04:00Z", "10 Mar 2013"),
            ("2013-02-05T05:00Z", "2013-03-21T04:00Z", "5 Feb – 20 Mar 2013"),
            ("2012-12-31T05:00Z", "2013-01-02T05:00Z", "31 Dec 2012 – 1 Jan 2013"),
            ("2013-01-02T10:00Z", "2013-01-02T11:00Z", "2 Jan 2013 05:00–06:00"),
            ("2013-01-02T10:00Z", "2013-01-04T05:00Z", "2 Jan 2013 05:00 – 4 Jan 2013 00:00"),
        ] {
            assert_eq!(
                spoken_window(&zone, Window { start: instant(start), end: instant(end) }),
                spoken
            );
        }
    }
}
