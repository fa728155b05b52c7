//! Compares the days that named calendars had for some build with those that they have today.
//!
//! An edit of a holiday adds or removes one day, and no other partition of that asset changes. But a month
//! that summed that day would now give another total, and "the day before" may now be another day.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::changed_reads::ChangedRead;
use super::{InputsChange, Statuses};
use crate::catalog::{AssetId, AssetSpec, Catalog, Edge, Offsets, narrow, widen};
use crate::partition::{OpenDays, PartitionSet, Span, TimeAxis, TypedTime, Window};
use crate::time::{date_of_day, day_of_date, wall_clock};

/// The days that one input with time had. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct DaysOfInput {
    pub asset: String,
    /// Absent if it had every day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    open_days: Option<String>,
}

/// The days that an input and its reader had, where either has others today. `None` is every day.
#[derive(Clone, Debug)]
pub(super) struct DaysChange {
    pub input: AssetId,
    of_input: Option<OpenDays>,
    of_reader: Option<OpenDays>,
}

/// The open days of an asset as the store spells them, unless it has every day.
pub(super) fn stored_days(spec: &AssetSpec) -> Option<String> {
    spec.time.as_ref()?.calendar.open_days().map(OpenDays::stored)
}

impl DaysOfInput {
    /// Today's, for each input with time that can make `reader` stale.
    pub fn all_of(catalog: &Catalog, reader: AssetId) -> Vec<Self> {
        let inputs =
            catalog.staling_inputs(reader).map(|edge| &*catalog.assets[edge.upstream].spec);
        let by_name: BTreeMap<&String, &AssetSpec> =
            inputs.filter(|input| input.time.is_some()).map(|input| (&input.name, input)).collect();
        by_name
            .into_values()
            .map(|input| Self { asset: input.name.clone(), open_days: stored_days(input) })
            .collect()
    }
}

impl DaysChange {
    /// Returns `None` if both have the days that they had, or if the input is gone.
    pub fn since(
        read: &DaysOfInput,
        reader_days: Option<&str>,
        catalog: &Catalog,
        reader: AssetId,
    ) -> Option<Self> {
        let input = catalog.id_of(&read.asset)?;
        let today = [input, reader].map(|asset| stored_days(&catalog.assets[asset].spec));
        let then = [read.open_days.as_deref(), reader_days];
        let [of_input, of_reader] = then.map(|days| OpenDays::from_stored(days?).ok());
        (then != today.each_ref().map(Option::as_deref)).then_some(Self {
            input,
            of_input,
            of_reader,
        })
    }
}

/// One day that an axis has gained or lost.
struct ChangedDay {
    date: Date,
    is_open_now: bool,
    /// From its midnight to the next.
    window: Window,
}

/// The days that overlap `window`, on which `axis` differs from a calendar with the `old` days.
fn changed_days(axis: &TimeAxis, old: Option<&OpenDays>, window: Window) -> Vec<ChangedDay> {
    let (zone, today) = (axis.zone(), axis.calendar.open_days());
    if old == today {
        return Vec::new();
    }
    let [first, last] =
        [window.start, window.end].map(|instant| day_of_date(wall_clock(zone, instant).date()));
    let is_open = |days: Option<&OpenDays>, day: i64| days.is_none_or(|days| days.has(day as i32));
    let midnight = |day: i64| TypedTime::from(date_of_day(day)).instant(zone);
    let changed = (first..=last).filter(|day| is_open(old, *day) != is_open(today, *day));
    let describe = |day: i64| ChangedDay {
        date: date_of_day(day),
        is_open_now: is_open(today, day),
        window: Window { start: midnight(day), end: midnight(day + 1) },
    };
    changed.map(describe).collect()
}

impl ChangedDay {
    /// The steps of `axis` that start on it. If there are none, the range lies where they would be.
    fn steps(&self, axis: &TimeAxis) -> Range<i64> {
        axis.step_at(self.window.start - 1) + 1..axis.step_at(self.window.end - 1) + 1
    }
}

impl Statuses {
    /// Those of `readers` that `change` makes stale along `edge`.
    pub(super) fn reads_of_changed_days(
        &self,
        edge: &Edge,
        change: &DaysChange,
        readers: &PartitionSet,
    ) -> Vec<ChangedRead> {
        let (Some(first), Some(last)) = (readers.oldest(), readers.newest()) else {
            return Vec::new();
        };
        let extent = first.step..last.step + 1;
        let mut found = self.reading_changed_days(edge, change, readers, &extent);
        found.extend(self.counting_over_changed_days(edge, change, readers, &extent));
        found
    }

    /// The readers of a day that the input has lost, or of one that it has got back with its old data.
    fn reading_changed_days(
        &self,
        edge: &Edge,
        change: &DaysChange,
        readers: &PartitionSet,
        extent: &Range<u32>,
    ) -> Vec<ChangedRead> {
        let (graph, input) = (&self.graph, self.graph.asset(edge.upstream));
        let Some(input_time) = &input.space.time else { return Vec::new() };
        let reader_time = graph.asset(edge.downstream).space.time.as_ref();
        // A lost day has no step any more, so it is looked for on the same axis without gaps.
        let gapless = input_time.without_gaps();
        let next_start = input_time.boundary(graph.step_count(edge.upstream).into());
        let mut steps_read = 0..gapless.steps_ended_by(next_start);
        if let Some(reader_time) = reader_time {
            steps_read =
                narrow(edge.time.inputs_of(widen(extent), reader_time, &gapless), &steps_read);
        }

        let (mut found, mut returned, mut reported) = (Vec::new(), PartitionSet::default(), 0..0);
        for day in
            changed_days(input_time, change.of_input.as_ref(), gapless.window(widen(&steps_read)))
        {
            if day.is_open_now {
                returned.add(
                    &input
                        .space
                        .across_lanes(narrow(day.steps(input_time), &graph.readable_steps(edge))),
                );
                continue;
            }
            let lost = widen(&narrow(day.steps(&gapless), &steps_read));
            let steps = match reader_time {
                _ if lost.is_empty() => continue,
                Some(reader_time) => {
                    narrow(edge.time.readers_of(lost, reader_time, &gapless), extent)
                }
                None => extent.clone(),
            };
            // A month that loses all its weekends need be looked up only once.
            if steps != std::mem::replace(&mut reported, steps.clone()) {
                let change =
                    InputsChange::DayGone { input: input.spec.name.clone(), day: day.date };
                found.push(ChangedRead { readers: readers.in_steps(steps), change });
            }
        }
        found.extend(self.lacking_returned(edge, readers, &returned).map(|(readers, example)| {
            let day = wall_clock(input_time.zone(), input.space.window(example).start).date();
            ChangedRead {
                readers,
                change: InputsChange::DayReturned { input: input.spec.name.clone(), day },
            }
        }));
        found
    }

    /// The readers whose offsets step over a day that their own calendar has gained or lost.
    fn counting_over_changed_days(
        &self,
        edge: &Edge,
        change: &DaysChange,
        readers: &PartitionSet,
        extent: &Range<u32>,
    ) -> Vec<ChangedRead> {
        let Some(time) = self
            .graph
            .asset(edge.downstream)
            .space
            .time
            .as_ref()
            .filter(|_| edge.time.unit.is_none())
        else {
            return Vec::new();
        };
        let Offsets { first, last } = edge.time.offsets;
        let (back, ahead) = (first.min(0), last.max(0));
        let reach = time.window(i64::from(extent.start) + back..i64::from(extent.end) + ahead);
        let changed_read = |day: ChangedDay| {
            let Range { start, end } = day.steps(time);
            let steps: PartitionSet = [start - ahead..start, end..end - back]
                .map(|steps| Span::new(0, narrow(steps, extent)))
                .into_iter()
                .collect();
            let readers = readers.spans().flat_map(|span| steps.at_times_of(span));
            let input = self.graph.asset(edge.upstream).spec.name.clone();
            ChangedRead {
                readers: readers.collect(),
                change: InputsChange::OffsetsMoved { input, day: day.date },
            }
        };
        changed_days(time, change.of_reader.as_ref(), reach).into_iter().map(changed_read).collect()
    }
}
