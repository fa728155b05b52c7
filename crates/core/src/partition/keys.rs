//! An asset's key axis: the list of keys, such as airports or customers, that it is divided by.
//!
//! Several named axes, such as region and product, also make one list. Each combination that exists
//! is a key, with bars between its values: `eu|tea`. So only selections, mappings and variables have
//! to know that a key has parts.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use infill_wire::{Error, Result, words};

use super::{MAX_KEYS, TimeAxis, TypedTime};
use crate::text::KeptText;

const MAX_KEY_BYTES: usize = 1024;
/// The most named axes that an asset may have.
pub const MAX_NAMED_AXES: usize = 4;

/// Distinct keys in the order in which they were given. A key's index is its lane.
#[derive(Debug, Default)]
pub struct KeyAxis {
    /// The names of the axes that each key has a value for. It is empty for one axis without a name.
    axes: Vec<String>,
    names: Vec<String>,
    lanes: HashMap<String, u32>,
    /// By lane, for the keys that do not last as long as their asset.
    lifetimes: HashMap<u32, Lifetime>,
    /// Worked out once, because thousands of assets may share one long list.
    as_text: OnceLock<KeptText>,
}

/// The time during which a key exists. The end is excluded, and both are read in the asset's zone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifetime {
    pub start: Option<TypedTime>,
    pub end: Option<TypedTime>,
}

/// Axes are equal if their lanes mean the same keys. Lifetimes only decide which partitions exist.
impl PartialEq for KeyAxis {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Lifetime {
    /// The steps of `time` that share any of it. A month in which a tenant joins is one of theirs.
    pub fn steps(&self, time: &TimeAxis) -> Range<u32> {
        let clamp = |step: i64| step.clamp(0, time.max_step_count()) as u32;
        let instant = |typed: &TypedTime| typed.instant(time.zone());
        let start = self.start.as_ref().map_or(0, |start| time.first_ending_after(instant(start)));
        let end = self.end.as_ref().map_or(i64::MAX, |end| time.step_at(instant(end) - 1) + 1);
        clamp(start)..clamp(end.max(start))
    }

    /// The time during which both exist. Returns `None` if one ends before the other starts.
    pub fn shared_with(&self, other: &Self) -> Option<Self> {
        let (starts, ends) =
            (self.start.iter().chain(&other.start), self.end.iter().chain(&other.end));
        let (start, end) =
            (starts.max_by_key(|time| time.in_order()), ends.min_by_key(|time| time.in_order()));
        Some(Self { start: start.cloned(), end: end.cloned() })
            .filter(|shared| !shared.is_reversed())
    }

    fn is_reversed(&self) -> bool {
        self.start
            .as_ref()
            .zip(self.end.as_ref())
            .is_some_and(|(start, end)| end.in_order() < start.in_order())
    }

    /// Its start and its end as they are shown and stored. One that it lacks is empty.
    pub fn spelled(&self) -> [String; 2] {
        [&self.start, &self.end]
            .map(|end| end.as_ref().map(TypedTime::first_moment).unwrap_or_default())
    }
}

/// Writes the words that follow a key, as in "acme exists from 2024-03-01".
impl std::fmt::Display for Lifetime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ends = ["from", "up to"].into_iter().zip(self.spelled());
        write!(f, "exists")?;
        ends.filter(|(_, time)| !time.is_empty())
            .try_for_each(|(word, time)| write!(f, " {word} {time}"))
    }
}

impl KeyAxis {
    /// No keys yet, on axes with these names.
    pub fn with_axes(axes: &[String]) -> Self {
        Self { axes: axes.to_vec(), ..Self::default() }
    }

    pub fn from_names<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut axis = Self::default();
        names.into_iter().try_for_each(|name| axis.push(&[name], Lifetime::default()).map(drop))?;
        Ok(axis)
    }

    /// Adds the key that has these values, one for each axis. Returns false if it is there already.
    /// Fails if a value cannot be in a key, the key is there with another lifetime, or the axis is full.
    pub fn push(&mut self, values: &[&str], lifetime: Lifetime) -> Result<bool> {
        values.iter().try_for_each(|value| self.check_value(value))?;
        let name = values.join("|");
        if let Some(lane) = self.lane_of(&name) {
            let known = self.lifetime(lane).map(Lifetime::spelled).unwrap_or_default();
            return if known == lifetime.spelled() {
                Ok(false)
            } else {
                Err(Error::invalid(format!(
                    "`{}` comes twice with other dates, and a key has one lifetime; give it once, from \
                     its first start to its last end",
                    words::shorten(&name, 60)
                )))
            };
        }
        Self::check_count(self.names.len() as u64 + 1)?;
        if lifetime.is_reversed() {
            let [start, end] = lifetime.spelled();
            return Err(Error::invalid(format!(
                "`{}` ends on {end}, before it starts on {start}; swap the two",
                words::shorten(&name, 60)
            )));
        }
        let lane = self.names.len() as u32;
        self.lifetimes.extend((lifetime != Lifetime::default()).then_some((lane, lifetime)));
        self.lanes.insert(name.clone(), lane);
        self.names.push(name);
        self.as_text.take();
        Ok(true)
    }

    /// Refuses more keys than an asset may have.
    pub fn check_count(count: u64) -> Result<()> {
        if count > MAX_KEYS as u64 {
            let limit = words::number(MAX_KEYS as u64);
            return Err(Error::invalid(format!(
                "the limit is {limit} keys per axis; split the asset"
            )));
        }
        Ok(())
    }

    fn check_value(&self, value: &str) -> Result<()> {
        let rule = if value.is_empty()
            || value.len() > MAX_KEY_BYTES
            || value.contains(char::is_control)
        {
            format!(
                "a key is one line of 1 to {MAX_KEY_BYTES} bytes with no tab or other control character"
            )
        } else if !self.axes.is_empty() && value.contains('|') {
            "a bar separates the values of named axes, so spell it without one".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("{:?} cannot be a key; {rule}", words::shorten(value, 60))))
    }

    /// The names of its axes, in the order of a key's values. It is empty if it has one without a name.
    pub fn axes(&self) -> &[String] {
        &self.axes
    }

    /// The keys, indexed by lane.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The value that the key of `lane` has on each axis.
    pub fn values(&self, lane: u32) -> impl Iterator<Item = &str> {
        self.names[lane as usize].splitn(self.axes.len().max(1), '|')
    }

    /// The value that the key of `lane` has on the axis with this index.
    pub fn value(&self, lane: u32, axis: usize) -> &str {
        self.values(lane).nth(axis).unwrap_or_default()
    }

    /// Absent for a key that lasts as long as its asset.
    pub fn lifetime(&self, lane: u32) -> Option<&Lifetime> {
        self.lifetimes.get(&lane)
    }

    pub fn has_lifetimes(&self) -> bool {
        !self.lifetimes.is_empty()
    }

    /// The lines that the store keeps, in the order of the lanes. A key's lifetime follows it after
    /// tabs. No key is empty, so a line that starts with a tab can hold the names of the axes.
    pub fn stored_lines(&self) -> Vec<String> {
        let heading = (!self.axes.is_empty()).then(|| format!("\t{}", self.axes.join("\t")));
        let line = |(lane, name): (u32, &String)| match self.lifetime(lane) {
            Some(lifetime) => format!("{name}\t{}", lifetime.spelled().join("\t")),
            None => name.clone(),
        };
        heading.into_iter().chain((0..).zip(&self.names).map(line)).collect()
    }

    pub fn from_stored_lines<'a>(lines: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut axis = Self::default();
        for line in lines {
            let mut cells = line.split('\t');
            let name = cells.next().unwrap_or_default();
            if name.is_empty() {
                axis.axes = cells.map(str::to_owned).collect();
                continue;
            }
            let mut time =
                || cells.next().filter(|cell| !cell.is_empty()).map(TypedTime::parse).transpose();
            let lifetime = Lifetime { start: time()?, end: time()? };
            let values: Vec<&str> = name.splitn(axis.axes.len().max(1), '|').collect();
            axis.push(&values, lifetime)?;
        }
        Ok(axis)
    }

    /// The stored lines as one text. They are sorted, because the order in which the keys were given
    /// changes nothing that is built.
    pub fn as_text(&self) -> &KeptText {
        self.as_text.get_or_init(|| {
            let mut lines = self.stored_lines();
            lines.sort_unstable();
            KeptText::new(Arc::from(lines.join("\n")))
        })
    }

    pub(super) fn lane_of(&self, name: &str) -> Option<u32> {
        self.lanes.get(name).copied()
    }
}
