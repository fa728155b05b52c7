//! An asset's matrix of partitions: an optional time axis times an optional key axis.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use infill_wire::{Error, Result, words};
use serde::{Deserialize, Serialize};

use super::{MAX_KEYS, Partition, PartitionSet, Span, TimeAxis, Window, quote};
use crate::time;
use crate::time::UnixSeconds;

/// Longer selections are cut, and end in a term that no parser accepts.
const MAX_SELECTION_TERMS: usize = 10_000;
const MAX_KEY_BYTES: usize = 1024;

#[derive(Debug, Default, PartialEq)]
pub struct KeyAxis {
    names: Vec<String>,
    lanes: HashMap<String, u32>,
}

impl KeyAxis {
    /// Adds a key, unless it is there already.
    pub fn push(&mut self, name: &str) -> Result<()> {
        if name.is_empty() || name.len() > MAX_KEY_BYTES || name.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "{:?} cannot be a key; a key is one line of 1 to {MAX_KEY_BYTES} bytes with no tab \
                 or other control character",
                words::shorten(name, 60)
            )));
        }
        if self.lanes.contains_key(name) {
            return Ok(());
        }
        if self.names.len() == MAX_KEYS {
            let limit = words::number(MAX_KEYS as u64);
            return Err(Error::invalid(format!(
                "the limit is {limit} keys per axis; split the asset"
            )));
        }
        self.lanes.insert(name.to_owned(), self.names.len() as u32);
        self.names.push(name.to_owned());
        Ok(())
    }

    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut axis = Self::default();
        names.into_iter().try_for_each(|name| axis.push(name))?;
        Ok(axis)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }
}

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

#[derive(Debug, Default, PartialEq)]
pub struct Space {
    pub time: Option<TimeAxis>,
    pub keys: Option<Arc<KeyAxis>>,
}

impl Space {
    pub fn lanes(&self) -> u32 {
        self.keys.as_ref().map_or(1, |keys| keys.names.len() as u32)
    }

    /// How many time steps exist at `now`.
    pub fn len(&self, now: UnixSeconds) -> u32 {
        self.time.as_ref().map_or(1, |time| time.len(now))
    }

    /// `steps` of every key.
    pub fn across(&self, steps: Range<u32>) -> PartitionSet {
        (0..self.lanes()).map(|lane| Span::new(lane, steps.clone())).collect()
    }

    pub fn lane_name(&self, lane: u32) -> &str {
        self.keys.as_ref().map_or("", |keys| &keys.names[lane as usize])
    }

    pub fn lane_of(&self, name: &str) -> Option<u32> {
        match &self.keys {
            Some(keys) => keys.lanes.get(name).copied(),
            None => name.is_empty().then_some(0),
        }
    }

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

    /// Empty without a time axis.
    pub fn window(&self, partition: Partition) -> Window {
        self.span_window(&partition.into())
    }

    pub fn span_window(&self, span: &Span) -> Window {
        let steps = span.steps.start.into()..span.steps.end.into();
        self.time.as_ref().map(|time| time.window(steps)).unwrap_or_default()
    }

    pub fn store(&self, span: &Span) -> StoredSpan {
        let window = self.span_window(span);
        StoredSpan { key: self.lane_name(span.lane).to_owned(), window }
    }

    pub fn store_all(&self, set: &PartitionSet) -> Vec<StoredSpan> {
        set.spans().map(|span| self.store(&span)).collect()
    }

    /// The partitions that cover exactly this window of this key, if there are such.
    pub fn locate(&self, key: &str, window: Window) -> Option<Span> {
        let lane = self.lane_of(key)?;
        let Some(time) = &self.time else {
            return (window == Window::default()).then(|| Span::new(lane, 0..1));
        };
        let steps = time.overlapping(window);
        let inside = 0 <= steps.start && steps.start < steps.end && steps.end <= time.limit();
        (inside && time.window(steps.clone()) == window)
            .then(|| Span::new(lane, steps.start as u32..steps.end as u32))
    }

    pub fn restore(&self, StoredSpan { key, window }: &StoredSpan) -> Option<Span> {
        self.locate(key, *window)
    }

    /// Like [`Space::restore`], but rounds each end of the window to the nearest boundary.
    pub fn restore_nearest(&self, StoredSpan { key, window }: &StoredSpan) -> Option<Span> {
        let lane = self.lane_of(key)?;
        let Some(time) = &self.time else { return Some(Span::new(lane, 0..1)) };
        let nearest = |instant: UnixSeconds| {
            let step = time.step_at(instant);
            let is_late = time.boundary(step + 1) - instant < instant - time.boundary(step);
            (step + i64::from(is_late)).clamp(0, time.limit()) as u32
        };
        Some(Span::new(lane, nearest(window.start)..nearest(window.end)))
    }

    /// The selection that picks exactly `set`. It is empty for an unpartitioned asset.
    pub fn selection(&self, set: &PartitionSet) -> String {
        let mut lanes_by_steps: BTreeMap<(u32, u32), Vec<u32>> = BTreeMap::new();
        for span in set.spans() {
            lanes_by_steps.entry((span.steps.start, span.steps.end)).or_default().push(span.lane);
        }
        let terms = lanes_by_steps.into_iter().flat_map(|((start, end), lanes)| {
            let quoted = |lane: &u32| quote(self.lane_name(*lane));
            let Some(time) = &self.time else {
                return lanes.iter().filter(|_| self.keys.is_some()).map(quoted).collect();
            };
            let mut range = time.label(start.into());
            if end - start > 1 {
                range = format!("{range}..{}", time.label(i64::from(end) - 1));
            }
            if lanes.len() == self.lanes() as usize {
                vec![range]
            } else {
                lanes.iter().map(|lane| format!("{range}|{}", quoted(lane))).collect()
            }
        });
        let mut terms: Vec<String> = terms.take(MAX_SELECTION_TERMS + 1).collect();
        if let Some(extra) = terms.get_mut(MAX_SELECTION_TERMS) {
            *extra = "…".to_owned();
        }
        terms.join(",")
    }

    /// The half-open window that `set` spans, in the asset's zone.
    pub fn describe_window(&self, set: &PartitionSet) -> Option<String> {
        let zone = self.time.as_ref()?.zone();
        let (start, end) = (self.window(set.oldest()?).start, self.window(set.newest()?).end);
        Some(format!("{} up to {}", time::local(zone, start), time::local(zone, end)))
    }

    pub fn describe(&self) -> String {
        let time = self.time.as_ref().map(|time| time.period().describe());
        let keys = self.keys.as_ref().map(|_| words::count(self.lanes().into(), "key"));
        let axes: Vec<String> = time.into_iter().chain(keys).collect();
        if axes.is_empty() { "unpartitioned".to_owned() } else { axes.join(" × ") }
    }
}
