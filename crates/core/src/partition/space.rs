//! An asset's matrix of partitions: an optional time axis times an optional key axis.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use infill_wire::words;
use serde::{Deserialize, Serialize};

use super::selection::{quote_key, quote_value};
use super::{KeyAxis, Partition, PartitionSet, Span, TimeAxis, Window, shared_steps};
use crate::time::{self, UnixSeconds};

/// The most terms that [`PartitionSpace::selection`] writes. A longer selection is cut and ends in
/// `…`, which does not parse, so that nobody acts on a part of it by mistake.
const MAX_SELECTION_TERMS: usize = 10_000;

const ALL_STEPS: Range<u32> = 0..u32::MAX;

/// Partitions as the store keeps them: a key, and the start and end of a stretch of time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredSpanArray", into = "StoredSpanArray")]
pub struct StoredSpan {
    /// Empty for an asset without keys.
    pub key: String,
    /// Starts and ends at 0 for an asset without time.
    pub window: Window,
}

/// The store's JSON spells a span as `[key, start, end]`.
type StoredSpanArray = (String, UnixSeconds, UnixSeconds);

impl From<StoredSpanArray> for StoredSpan {
    fn from((key, start, end): StoredSpanArray) -> Self {
        Self { key, window: Window { start, end } }
    }
}

impl From<StoredSpan> for StoredSpanArray {
    fn from(StoredSpan { key, window }: StoredSpan) -> Self {
        (key, window.start, window.end)
    }
}

/// An asset's axes, which give its lanes and steps their meaning. An asset with neither axis is
/// unpartitioned: it has one partition, at lane 0 and step 0.
#[derive(Debug, Default)]
pub struct PartitionSpace {
    pub time: Option<TimeAxis>,
    pub keys: Option<Arc<KeyAxis>>,
    /// The steps that each lane's key lives for. It is empty if no key has a lifetime.
    lifetimes: Arc<[Range<u32>]>,
}

/// Spaces are equal if their lanes and steps mean the same partitions, whichever of those exist.
impl PartialEq for PartitionSpace {
    fn eq(&self, other: &Self) -> bool {
        (&self.time, &self.keys) == (&other.time, &other.keys)
    }
}

impl PartitionSpace {
    pub fn new(time: Option<TimeAxis>, keys: Option<Arc<KeyAxis>>) -> Self {
        let lifetimes = match (&time, &keys) {
            (Some(time), Some(keys)) if keys.has_lifetimes() => {
                let steps_of =
                    |lane: u32| keys.lifetime(lane).map_or(ALL_STEPS, |life| life.steps(time));
                (0..keys.names().len() as u32).map(steps_of).collect()
            }
            _ => Arc::default(),
        };
        Self { time, keys, lifetimes }
    }

    /// The same axes, on which no partition ever ceases to exist.
    pub fn without_expiry(&self) -> Self {
        let mut time = self.time.clone();
        time.iter_mut().for_each(|time| time.keep_seconds = None);
        Self { time, keys: self.keys.clone(), lifetimes: self.lifetimes.clone() }
    }

    /// How many keys there are, or 1 without a key axis.
    pub fn lane_count(&self) -> u32 {
        self.keys.as_ref().map_or(1, |keys| keys.names().len() as u32)
    }

    /// The names of its key axes. It is empty if it has none, or one without a name.
    pub fn named_axes(&self) -> &[String] {
        self.keys.as_ref().map_or(&[], |keys| keys.axes())
    }

    /// The steps that exist at `now`. Without a time axis there is one.
    pub fn existing_steps(&self, now: UnixSeconds) -> Range<u32> {
        self.time.as_ref().map_or(0..1, |time| time.existing_steps(now))
    }

    /// The steps that the key of `lane` lives for, whether they exist yet or not.
    pub fn lifetime(&self, lane: u32) -> Range<u32> {
        self.lifetimes.get(lane as usize).cloned().unwrap_or(ALL_STEPS)
    }

    /// The part of `steps` that the key of `lane` lives for.
    pub fn span_in(&self, lane: u32, steps: &Range<u32>) -> Span {
        Span::new(lane, shared_steps(&self.lifetime(lane), steps))
    }

    pub fn exists(&self, partition: Partition, now: UnixSeconds) -> bool {
        self.span_in(partition.lane, &self.existing_steps(now)).steps.contains(&partition.step)
    }

    /// The partitions that every key has in `steps`.
    pub fn across_lanes(&self, steps: Range<u32>) -> PartitionSet {
        (0..self.lane_count()).map(|lane| self.span_in(lane, &steps)).collect()
    }

    /// The size of [`Self::across_lanes`], without building it.
    pub fn count_across_lanes(&self, steps: Range<u32>) -> u64 {
        if self.lifetimes.is_empty() {
            return steps.len() as u64 * u64::from(self.lane_count());
        }
        (0..self.lane_count()).map(|lane| self.span_in(lane, &steps).len()).sum()
    }

    /// Whether `set` has every key that lives at any of its times.
    pub(super) fn is_whole_in_time(&self, set: &PartitionSet) -> bool {
        let all_at = |span: Span| self.count_across_lanes(span.steps);
        !self.lifetimes.is_empty()
            && set.in_any_lane().spans().map(all_at).sum::<u64>() == set.len()
    }

    /// The key of `lane` as a selection writes it.
    pub fn quoted_key(&self, lane: u32) -> String {
        match self.keys.as_ref().filter(|keys| !keys.axes().is_empty()) {
            Some(keys) => keys.values(lane).map(quote_value).collect::<Vec<_>>().join("|"),
            None => quote_key(self.lane_name(lane)),
        }
    }

    /// The key of `lane`, which is empty without a key axis.
    pub fn lane_name(&self, lane: u32) -> &str {
        self.keys.as_ref().map_or("", |keys| &keys.names()[lane as usize])
    }

    /// The lane of the key `name`. Without a key axis, only the empty key has one.
    pub fn lane_of(&self, name: &str) -> Option<u32> {
        match &self.keys {
            Some(keys) => keys.lane_of(name),
            None => name.is_empty().then_some(0),
        }
    }

    /// The name by which people know a partition: `2013-03-10|EWR`, or the one half that it has.
    pub fn key(&self, partition: Partition) -> String {
        let lane = self.lane_name(partition.lane);
        match &self.time {
            Some(time) if self.keys.is_some() => {
                format!("{}|{lane}", time.label(partition.step.into()))
            }
            Some(time) => time.label(partition.step.into()),
            None => lane.to_owned(),
        }
    }

    /// The time that `partition` covers. It is empty without a time axis.
    pub fn window(&self, partition: Partition) -> Window {
        self.span_window(&partition.into())
    }

    pub fn span_window(&self, span: &Span) -> Window {
        let steps = span.steps.start.into()..span.steps.end.into();
        self.time.as_ref().map(|time| time.window(steps)).unwrap_or_default()
    }

    /// Converts `span` to the form that the store keeps.
    pub fn to_stored(&self, span: &Span) -> StoredSpan {
        let window = self.span_window(span);
        StoredSpan { key: self.lane_name(span.lane).to_owned(), window }
    }

    pub fn to_stored_spans(&self, set: &PartitionSet) -> Vec<StoredSpan> {
        set.spans().map(|span| self.to_stored(&span)).collect()
    }

    /// The partitions that cover exactly this window of this key. Returns `None` if the key is
    /// unknown, or if the window does not start and end on boundaries of the time axis.
    pub fn locate(&self, key: &str, window: Window) -> Option<Span> {
        let lane = self.lane_of(key)?;
        let Some(time) = &self.time else {
            return (window == Window::default()).then(|| Span::new(lane, 0..1));
        };
        let steps = time.overlapping(window);
        let inside =
            0 <= steps.start && steps.start < steps.end && steps.end <= time.max_step_count();
        (inside && time.window(steps.clone()) == window)
            .then(|| Span::new(lane, steps.start as u32..steps.end as u32))
    }

    /// Reads a stored span back. Returns `None` if the asset's axes no longer have exactly that
    /// span.
    pub fn restore(&self, StoredSpan { key, window }: &StoredSpan) -> Option<Span> {
        self.locate(key, *window)
    }

    /// Like [`PartitionSpace::restore`], but rounds each end of the window to the nearest boundary.
    pub fn restore_nearest(&self, StoredSpan { key, window }: &StoredSpan) -> Option<Span> {
        let lane = self.lane_of(key)?;
        let Some(time) = &self.time else { return Some(Span::new(lane, 0..1)) };
        let calendar = time.calendar.on_every_day();
        let nearest = |instant: UnixSeconds| {
            let ordinal = calendar.floor(instant);
            let (before, after) = (calendar.boundary(ordinal), calendar.boundary(ordinal + 1));
            time.steps_ended_by(if after - instant < instant - before { after } else { before })
        };
        Some(Span::new(lane, nearest(window.start)..nearest(window.end)))
    }

    /// Writes the selection that picks exactly `set`. It is empty for an unpartitioned asset. A
    /// range of steps that every key has becomes one term.
    pub fn selection(&self, set: &PartitionSet) -> String {
        let mut lanes_by_steps: BTreeMap<(u32, u32), Vec<u32>> = BTreeMap::new();
        // Keys with lifetimes of their own would otherwise need a term each.
        if self.is_whole_in_time(set) {
            let in_all_lanes =
                |Span { steps, .. }| ((steps.start, steps.end), (0..self.lane_count()).collect());
            lanes_by_steps.extend(set.in_any_lane().spans().map(in_all_lanes));
        } else {
            for span in set.spans() {
                lanes_by_steps
                    .entry((span.steps.start, span.steps.end))
                    .or_default()
                    .push(span.lane);
            }
        }
        let terms = lanes_by_steps
            .into_iter()
            .flat_map(|((start, end), lanes)| self.selection_terms(start..end, &lanes));
        let mut terms: Vec<String> = terms.take(MAX_SELECTION_TERMS + 1).collect();
        if let Some(extra) = terms.get_mut(MAX_SELECTION_TERMS) {
            *extra = "…".to_owned();
        }
        terms.join(",")
    }

    /// The terms of a selection that picks the same `steps` in each of `lanes`.
    fn selection_terms(&self, steps: Range<u32>, lanes: &[u32]) -> Vec<String> {
        let quoted = |lane: &u32| self.quoted_key(*lane);
        let Some(time) = &self.time else {
            return lanes.iter().filter(|_| self.keys.is_some()).map(quoted).collect();
        };
        let mut range = time.label(steps.start.into());
        if steps.len() > 1 {
            range = format!("{range}..{}", time.label(i64::from(steps.end) - 1));
        }
        if lanes.len() == self.lane_count() as usize {
            vec![range]
        } else {
            lanes.iter().map(|lane| format!("{range}|{}", quoted(lane))).collect()
        }
    }

    /// The time from the start of `set` to its end, in words and in the asset's zone. Returns
    /// `None` for an empty set, and without a time axis.
    pub fn describe_window(&self, set: &PartitionSet) -> Option<String> {
        let zone = self.time.as_ref()?.zone();
        let (start, end) = (self.window(set.oldest()?).start, self.window(set.newest()?).end);
        Some(format!("{} up to {}", time::format_local(zone, start), time::format_local(zone, end)))
    }

    /// The axes in words, such as `daily × 3 keys`.
    pub fn describe(&self) -> String {
        let time = self.time.as_ref().map(|time| match &time.calendar_name {
            Some(name) => format!("{} on the {name} calendar", time.period().describe()),
            None => time.period().describe(),
        });
        let count = words::count(self.lane_count().into(), "key");
        let keys = self.keys.as_ref().map(|keys| match keys.axes() {
            [] => count,
            axes => format!("{} ({count})", axes.join(" × ")),
        });
        let axes: Vec<String> = time.into_iter().chain(keys).collect();
        if axes.is_empty() { "unpartitioned".to_owned() } else { axes.join(" × ") }
    }
}
