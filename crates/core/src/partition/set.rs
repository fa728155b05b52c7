//! Sets and maps of one asset's partitions, whose cost follows the number of ranges in them and not
//! the number of partitions.
//!
//! Each partition is packed into one number, its index, with the lane in the high 32 bits and the
//! step in the low 32. A span is then one range of indexes, and a whole matrix fits in one
//! `RangeSet`, which merges ranges that touch. For example, inserting steps `0..3` and `3..5` of
//! lane 0 and `0..5` of lane 1 leaves two ranges: `0..5` and `2³²..2³² + 5`. No step reaches
//! `u32::MAX`, so ranges in different lanes never touch, and every range is a span.

use std::ops::Range;

use rangemap::{RangeMap, RangeSet};

/// One cell of an asset's matrix. An axis that the asset lacks is always 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    /// The index of its key.
    pub lane: u32,
    /// The index of its window.
    pub step: u32,
}

/// Adjacent partitions of one key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    pub lane: u32,
    pub steps: Range<u32>,
}

impl Partition {
    fn index(self) -> u64 {
        u64::from(self.lane) << 32 | u64::from(self.step)
    }
}

impl Span {
    pub fn new(lane: u32, steps: Range<u32>) -> Self {
        Self { lane, steps }
    }

    /// Every step that `lane` could have, whether it exists or not.
    pub fn whole_lane(lane: u32) -> Self {
        Self::new(lane, 0..u32::MAX)
    }

    pub fn len(&self) -> u64 {
        self.steps.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn first(&self) -> Partition {
        Partition { lane: self.lane, step: self.steps.start }
    }

    /// The latest partition. The span must not be empty.
    pub fn last(&self) -> Partition {
        Partition { lane: self.lane, step: self.steps.end - 1 }
    }

    pub fn partitions(&self) -> impl DoubleEndedIterator<Item = Partition> + use<> {
        let lane = self.lane;
        self.steps.clone().map(move |step| Partition { lane, step })
    }

    /// The span as a range of packed indexes.
    fn indexes(&self) -> Range<u64> {
        let base = u64::from(self.lane) << 32;
        base + u64::from(self.steps.start)..base + u64::from(self.steps.end)
    }

    fn from_indexes(indexes: &Range<u64>) -> Self {
        Self::new((indexes.start >> 32) as u32, indexes.start as u32..indexes.end as u32)
    }
}

impl From<Partition> for Span {
    fn from(partition: Partition) -> Self {
        Self::new(partition.lane, partition.step..partition.step + 1)
    }
}

/// The steps that are in both ranges.
pub fn shared_steps(one: &Range<u32>, other: &Range<u32>) -> Range<u32> {
    let start = one.start.max(other.start);
    start..one.end.min(other.end).max(start)
}

/// The part of `range` that lies within `bounds`, if any does.
fn clip(range: &Range<u64>, bounds: &Range<u64>) -> Option<Span> {
    let overlap = range.start.max(bounds.start)..range.end.min(bounds.end);
    (!overlap.is_empty()).then(|| Span::from_indexes(&overlap))
}

/// Partitions of one asset, ordered by key and then by time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PartitionSet(RangeSet<u64>);

impl PartitionSet {
    /// How many partitions it holds.
    pub fn len(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The part of this set that lies in `steps`, in every lane.
    pub fn in_steps(&self, steps: Range<u32>) -> Self {
        if steps.is_empty() {
            return Self::default();
        }
        self.spans().map(|span| Span::new(span.lane, shared_steps(&span.steps, &steps))).collect()
    }

    /// The steps that any lane has, all in lane 0.
    pub fn in_any_lane(&self) -> Self {
        // Neighbouring keys mostly have the same steps, and those need to be inserted only once.
        let mut last = 0..0;
        let distinct = self
            .spans()
            .filter(|span| std::mem::replace(&mut last, span.steps.clone()) != span.steps);
        distinct.map(|span| Span::new(0, span.steps)).collect()
    }

    pub fn span_count(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, partition: Partition) -> bool {
        self.0.contains(&partition.index())
    }

    /// The whole span that holds `partition`.
    pub fn span_at(&self, partition: Partition) -> Option<Span> {
        self.0.get(&partition.index()).map(Span::from_indexes)
    }

    pub fn spans(&self) -> impl DoubleEndedIterator<Item = Span> {
        self.0.iter().map(Span::from_indexes)
    }

    pub fn partitions(&self) -> impl Iterator<Item = Partition> {
        self.spans().flat_map(|span| span.partitions())
    }

    /// The parts of this set inside `span`.
    pub fn within<'a>(&'a self, span: &Span) -> impl DoubleEndedIterator<Item = Span> + use<'a> {
        let bounds = span.indexes();
        self.0.overlapping(bounds.clone()).filter_map(move |range| clip(range, &bounds))
    }

    /// The parts of `span`, in whichever lane, at the steps that this set has in lane 0.
    pub fn at_times_of(&self, Span { lane, steps }: Span) -> impl Iterator<Item = Span> {
        self.within(&Span::new(0, steps)).map(move |part| Span::new(lane, part.steps))
    }

    pub fn count_within(&self, span: &Span) -> u64 {
        self.within(span).map(|part| part.len()).sum()
    }

    /// The first partition in `lane` or a later one.
    pub fn first_from_lane(&self, lane: u32) -> Option<Partition> {
        let rest = u64::from(lane) << 32..u64::MAX;
        self.0.overlapping(rest).next().map(|range| Span::from_indexes(range).first())
    }

    /// The earliest partition in time; keys break ties.
    pub fn oldest(&self) -> Option<Partition> {
        self.spans()
            .map(|span| span.first())
            .min_by_key(|partition| (partition.step, partition.lane))
    }

    /// The latest partition in time; keys break ties.
    pub fn newest(&self) -> Option<Partition> {
        self.spans()
            .map(|span| span.last())
            .max_by_key(|partition| (partition.step, partition.lane))
    }

    pub fn insert(&mut self, span: Span) {
        if !span.is_empty() {
            self.0.insert(span.indexes());
        }
    }

    /// Adds every partition of `other`.
    pub fn add(&mut self, other: &Self) {
        if self.is_empty() {
            self.clone_from(other);
        } else {
            self.0.extend(other.0.iter().cloned());
        }
    }

    /// Removes every partition of `other`.
    pub fn remove(&mut self, other: &Self) {
        // Both ways give the same set. Each walks the side that has fewer spans.
        if self.span_count() < other.span_count() {
            *self = self.difference(other);
        } else {
            other.0.iter().for_each(|range| self.0.remove(range.clone()));
        }
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both.add(other);
        both
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.shared_spans(other).collect()
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.shared_spans(other).next().is_some()
    }

    /// The size of the intersection, without building it.
    pub fn count_shared(&self, other: &Self) -> u64 {
        self.shared_spans(other).map(|span| span.len()).sum()
    }

    pub fn difference(&self, other: &Self) -> Self {
        // A copy is many times quicker than a set that is built span by span.
        if !self.intersects(other) {
            return self.clone();
        }
        Self(self.0.iter().flat_map(|range| other.0.gaps(range)).collect())
    }

    /// The spans of the intersection. It looks up each span of the smaller set in the larger one,
    /// so that a small set is cheap to compare with a huge one.
    fn shared_spans<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Span> {
        let (few, many) =
            if self.span_count() < other.span_count() { (self, other) } else { (other, self) };
        few.spans().flat_map(|span| many.within(&span))
    }
}

impl FromIterator<Span> for PartitionSet {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut set = Self::default();
        spans.into_iter().for_each(|span| set.insert(span));
        set
    }
}

impl From<Span> for PartitionSet {
    fn from(span: Span) -> Self {
        [span].into_iter().collect()
    }
}

impl From<Partition> for PartitionSet {
    fn from(partition: Partition) -> Self {
        Span::from(partition).into()
    }
}

/// A value for each of some partitions. Adjacent partitions with equal values share one entry.
///
/// Values are boxed to save memory: a B-tree that is filled in order leaves its nodes half empty,
/// and an empty slot for a pointer is smaller than one for a value.
#[derive(Clone, Debug)]
pub struct PartitionMap<V>(RangeMap<u64, Box<V>>);

impl<V> Default for PartitionMap<V> {
    fn default() -> Self {
        Self(RangeMap::new())
    }
}

impl<V: Clone + Eq + Default> PartitionMap<V> {
    pub fn get(&self, partition: Partition) -> Option<&V> {
        self.0.get(&partition.index()).map(|value| &**value)
    }

    pub fn insert(&mut self, span: &Span, value: V) {
        if !span.is_empty() {
            self.0.insert(span.indexes(), Box::new(value));
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (Span, &V)> {
        self.0.iter().map(|(range, value)| (Span::from_indexes(range), &**value))
    }

    pub fn within_span<'a>(
        &'a self,
        span: &Span,
    ) -> impl Iterator<Item = (Span, &'a V)> + use<'a, V> {
        let bounds = span.indexes();
        let entries = self.0.overlapping(bounds.clone());
        entries.filter_map(move |(range, value)| Some((clip(range, &bounds)?, &**value)))
    }

    /// The entries for the partitions of `set` that have one.
    pub fn within<'a>(&'a self, set: &'a PartitionSet) -> impl Iterator<Item = (Span, &'a V)> {
        set.spans().flat_map(|span| self.within_span(&span))
    }

    /// An entry for every partition of `set`, with the default value where the map has none. The
    /// defaults come last, so the entries are not in order.
    pub fn covering(&self, set: &PartitionSet) -> Vec<(Span, V)> {
        let gaps = set.0.iter().flat_map(|bounds| self.0.gaps(bounds));
        let absent = gaps.map(|gap| (Span::from_indexes(&gap), V::default()));
        self.within(set).map(|(span, value)| (span, value.clone())).chain(absent).collect()
    }
}
