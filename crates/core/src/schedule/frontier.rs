//! Walks an asset's ready partitions in order of time, across all its keys.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::partition::{Partition, PartitionSet, Span};

/// Holds each key's next partition. The set may shrink behind it, but must not grow.
pub struct Frontier {
    heads: BinaryHeap<Reverse<(i64, Partition)>>,
    newest_first: bool,
    /// Without a time axis the keys are already in order, and one head is enough.
    is_timed: bool,
}

impl Frontier {
    pub fn new(ready: &PartitionSet, is_timed: bool, newest_first: bool) -> Self {
        let mut frontier = Self { heads: BinaryHeap::new(), newest_first, is_timed };
        let firsts = std::iter::successors(ready.first_from_lane(0), |it| {
            ready.first_from_lane(it.lane + 1)
        });
        for first in firsts.take(if is_timed { usize::MAX } else { 1 }) {
            frontier.push_next_in(ready, &Span::whole_lane(first.lane));
        }
        frontier
    }

    pub fn head(&self) -> Option<Partition> {
        self.heads.peek().map(|Reverse((_, head))| *head)
    }

    /// Moves the head's key on to the other side of `span`.
    pub fn pass(&mut self, ready: &PartitionSet, span: &Span) {
        self.heads.pop();
        let rest = match (self.is_timed, self.newest_first) {
            (true, false) => Some(Span::new(span.lane, span.steps.end..u32::MAX)),
            (true, true) => Some(Span::new(span.lane, 0..span.steps.start)),
            (false, _) => ready.first_from_lane(span.lane + 1).map(Span::from),
        };
        if let Some(rest) = rest {
            self.push_next_in(ready, &rest);
        }
    }

    fn push_next_in(&mut self, ready: &PartitionSet, span: &Span) {
        let mut spans = ready.within(span);
        let next = match self.newest_first {
            true => spans.next_back().map(|span| (-i64::from(span.last().step), span.last())),
            false => spans.next().map(|span| (i64::from(span.first().step), span.first())),
        };
        self.heads.extend(next.map(Reverse));
    }
}
