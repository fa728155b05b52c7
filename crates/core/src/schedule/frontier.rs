//! Walks an asset's ready partitions in order of time, across all its keys.
//!
//! A walk usually ends after a few partitions, and the asset may have 50,000 keys. So the first ready partition of each
//! key is kept in order from one walk to the next, and a walk takes them up only as it reaches them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashSet};
use std::ops::Bound;

use crate::partition::{Partition, PartitionSet, Span};

/// A partition behind the number that orders it, which is its step, negated for newest first.
type Place = (i64, Partition);

/// One asset's ready partitions.
#[derive(Clone, Debug, Default)]
pub struct ReadySet {
    partitions: PartitionSet,
    /// The partition of each key that comes first.
    firsts: BTreeSet<Place>,
    newest_first: bool,
}

/// A position in a [`ReadySet`]. During the walk, the set may lose only partitions of the keys that have been passed.
/// After any other change, a new frontier is needed.
pub struct Frontier {
    /// The next partition of each key that has been passed, and the first of the next key.
    heads: BinaryHeap<Reverse<Place>>,
    /// The last of the set's `firsts` that has been taken up.
    last_first: Option<Place>,
    lanes_taken_up: HashSet<u32>,
}

impl ReadySet {
    pub fn new(partitions: &PartitionSet, newest_first: bool) -> Self {
        let mut ready = Self { newest_first, ..Self::default() };
        ready.add(partitions);
        ready
    }

    pub fn partitions(&self) -> &PartitionSet {
        &self.partitions
    }

    pub fn add(&mut self, set: &PartitionSet) {
        self.change_lanes_of(set, |partitions| partitions.add(set));
    }

    pub fn remove(&mut self, set: &PartitionSet) {
        self.change_lanes_of(set, |partitions| partitions.remove(set));
    }

    fn change_lanes_of(&mut self, set: &PartitionSet, change: impl FnOnce(&mut PartitionSet)) {
        let mut lanes: Vec<Span> = set.spans().map(|span| Span::whole_lane(span.lane)).collect();
        lanes.dedup();
        for lane in &lanes {
            self.first_in(lane).map(|first| self.firsts.remove(&first));
        }
        change(&mut self.partitions);
        for lane in &lanes {
            self.firsts.extend(self.first_in(lane));
        }
    }

    fn first_in(&self, span: &Span) -> Option<Place> {
        let mut spans = self.partitions.within(span);
        if self.newest_first {
            spans.next_back().map(|span| (-i64::from(span.last().step), span.last()))
        } else {
            spans.next().map(|span| (i64::from(span.first().step), span.first()))
        }
    }
}

impl Frontier {
    pub fn new(ready: &ReadySet) -> Self {
        let mut frontier =
            Self { heads: BinaryHeap::new(), last_first: None, lanes_taken_up: HashSet::new() };
        frontier.take_up_next_key(ready);
        frontier
    }

    /// The partition that comes next, or `None` at the end of the walk.
    pub fn head(&self) -> Option<Partition> {
        self.heads.peek().map(|Reverse((_, head))| *head)
    }

    /// Moves the head's key on to its next ready partition beyond `span`, which holds the head.
    pub fn pass(&mut self, ready: &ReadySet, span: &Span) {
        if self.heads.pop().map(|Reverse(head)| head) == self.last_first {
            self.take_up_next_key(ready);
        }
        let rest = if ready.newest_first { 0..span.steps.start } else { span.steps.end..u32::MAX };
        if !rest.is_empty() {
            self.heads.extend(ready.first_in(&Span::new(span.lane, rest)).map(Reverse));
        }
    }

    fn take_up_next_key(&mut self, ready: &ReadySet) {
        let later = (self.last_first.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        // A key whose run has been claimed comes up again further on.
        self.last_first = ready
            .firsts
            .range(later)
            .find(|(_, first)| self.lanes_taken_up.insert(first.lane))
            .copied();
        self.heads.extend(self.last_first.map(Reverse));
    }
}
