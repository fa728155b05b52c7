//! Walks an asset's ready partitions in order of time, across all its keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::partition::{Partition, PartitionSet, Span};

/// A position in a set of ready partitions, which holds the next partition of each key. The set may
/// shrink during the walk. If it grows, a new frontier is needed.
pub struct Frontier {
    /// Each key's next partition, ordered by its step. For newest first the step is negated.
    heads: BinaryHeap<Reverse<(i64, Partition)>>,
    newest_first: bool,
    /// Without a time axis the keys are already in order, so one head at a time is enough.
    has_time_axis: bool,
}

impl Frontier {
    pub fn new(ready: &PartitionSet, has_time_axis: bool, newest_first: bool) -> Self {
        let mut frontier = Self { heads: BinaryHeap::new(), newest_first, has_time_axis };
        let firsts = std::iter::successors(ready.first_from_lane(0), |first| {
            ready.first_from_lane(first.lane + 1)
        });
        for first in firsts.take(if has_time_axis { usize::MAX } else { 1 }) {
            frontier.push_next_in(ready, &Span::whole_lane(first.lane));
        }
        frontier
    }

    /// The partition that comes next, or `None` at the end of the walk.
    pub fn head(&self) -> Option<Partition> {
        self.heads.peek().map(|Reverse((_, head))| *head)
    }

    /// Moves the head's key on to its next ready partition beyond `span`, which holds the head.
    pub fn pass(&mut self, ready: &PartitionSet, span: &Span) {
        self.heads.pop();
        let rest = match (self.has_time_axis, self.newest_first) {
            (true, false) => Some(Span::new(span.lane, span.steps.end..u32::MAX)),
            (true, true) => Some(Span::new(span.lane, 0..span.steps.start)),
            (false, _) => ready.first_from_lane(span.lane + 1).map(Span::from),
        };
        if let Some(rest) = rest {
            self.push_next_in(ready, &rest);
        }
    }

    /// Adds as a head the ready partition of `span` that comes first, if there is one.
    fn push_next_in(&mut self, ready: &PartitionSet, span: &Span) {
        let mut spans = ready.within(span);
        let next = if self.newest_first {
            spans.next_back().map(|span| (-i64::from(span.last().step), span.last()))
        } else {
            spans.next().map(|span| (i64::from(span.first().step), span.first()))
        };
        self.heads.extend(next.map(Reverse));
    }
}
