//! Which partitions depend on which.
//!
//! Time and keys are mapped separately, by `time_mapping` and `key_mapping`. A span is mapped by its two
//! ends, so the work follows the number of spans.
//!
//! Some mappings skip steps between those ends: trading days read no weekend of a daily input. Which
//! steps are skipped does not depend on the key. So they are worked out once for all the lanes of a set,
//! and taken out of each result.

use std::ops::Range;

use super::{Edge, Graph};
use crate::partition::{PartitionSet, Span, shared_steps};
use crate::time::UnixSeconds;

/// Which way to follow an edge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// From a reader to its inputs.
    Up,
    /// From an input to its readers.
    Down,
}

impl Graph {
    /// The existing inputs that the partitions of `set` read along `edge`.
    pub fn upstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        self.follow_into(edge, Direction::Up, set, self.readable_steps(edge))
    }

    /// The existing partitions that read any of `set` along `edge`.
    pub fn downstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        let readers = self.existing_steps(edge.downstream);
        match edge.time.last {
            Some(_) => self.follow_into(
                edge,
                Direction::Down,
                &set.in_steps(self.readable_steps(edge)),
                readers,
            ),
            None => self.follow_into(edge, Direction::Down, set, readers),
        }
    }

    /// The existing partitions at the other end of `edge` from `set`.
    pub fn follow(&self, edge: &Edge, direction: Direction, set: &PartitionSet) -> PartitionSet {
        match direction {
            Direction::Up => self.upstream_of(edge, set),
            Direction::Down => self.downstream_of(edge, set),
        }
    }

    /// The partitions at the other end of `edge` from `set` that lie in `steps`, which need not exist.
    pub(crate) fn follow_into(
        &self,
        edge: &Edge,
        direction: Direction,
        set: &PartitionSet,
        steps: Range<u32>,
    ) -> PartitionSet {
        if set.is_empty() || steps.is_empty() {
            return PartitionSet::default();
        }
        let from = &self.asset(edge.away_from(direction)).space;
        let to = &self.asset(edge.towards(direction)).space;
        let mut by_group = PartitionSet::default();
        for span in set.spans() {
            let far_steps = self.between_ends(edge, direction, widen(&span.steps), &steps);
            for group in edge.keys.groups_of(span.lane, direction, from, to) {
                by_group.insert(Span::new(group, far_steps.clone()));
            }
        }
        let spans = by_group.spans().flat_map(|Span { lane: group, steps }| {
            edge.keys.lanes_in(group, direction, to).map(move |lane| to.span_in(lane, &steps))
        });
        let Some(reached) = self.steps_not_skipped(edge, direction, set, &steps) else {
            return spans.collect();
        };
        spans.flat_map(|span| reached.at_times_of(span)).collect()
    }

    /// The steps within `bounds` that any of `set` leads to, in lane 0. Returns `None` if the mapping
    /// skips none.
    pub(crate) fn steps_not_skipped(
        &self,
        edge: &Edge,
        direction: Direction,
        set: &PartitionSet,
        bounds: &Range<u32>,
    ) -> Option<PartitionSet> {
        let input = self.asset(edge.upstream).space.time.as_ref()?;
        let reader = self.asset(edge.downstream).space.time.as_ref()?;
        if !edge.time.may_skip(direction, reader, input) {
            return None;
        }
        let times = set.in_any_lane();
        let pieces = times
            .spans()
            .flat_map(|span| edge.time.pieces(widen(&span.steps), direction, reader, input));
        Some(
            pieces
                .map(|piece| Span::new(0, self.between_ends(edge, direction, piece, bounds)))
                .collect(),
        )
    }

    /// The steps within `bounds` from the first that `steps` lead to along `edge` to the last.
    pub(crate) fn between_ends(
        &self,
        edge: &Edge,
        direction: Direction,
        steps: Range<i64>,
        bounds: &Range<u32>,
    ) -> Range<u32> {
        let (input, reader) =
            (&self.asset(edge.upstream).spec.time, &self.asset(edge.downstream).spec.time);
        let far_steps = match (input, reader, direction) {
            (Some(input), Some(reader), Direction::Up) => edge.time.inputs_of(steps, reader, input),
            (Some(input), Some(reader), Direction::Down) => {
                edge.time.readers_of(steps, reader, input)
            }
            _ => return bounds.clone(),
        };
        narrow(far_steps, bounds)
    }

    /// The partitions of `set` that read one of `inputs` along `edge`.
    pub fn readers_among(
        &self,
        edge: &Edge,
        set: &PartitionSet,
        inputs: &PartitionSet,
    ) -> PartitionSet {
        if set.is_empty() || inputs.is_empty() {
            return PartitionSet::default();
        }
        self.downstream_of(edge, &self.upstream_of(edge, set).intersection(inputs))
            .intersection(set)
    }

    /// The partitions of `set` that read an input along `edge` which does not exist yet but will,
    /// and the instant from which all such inputs exist. Returns `None` if there are no such
    /// inputs.
    pub fn reading_the_future(
        &self,
        edge: &Edge,
        set: &PartitionSet,
    ) -> Option<(PartitionSet, UnixSeconds)> {
        self.asset(edge.downstream).spec.time.as_ref()?;
        let input_time = self.asset(edge.upstream).spec.time.as_ref()?;
        let future = self.step_count(edge.upstream)..input_time.max_step_count() as u32;
        let inputs = self.follow_into(edge, Direction::Up, set, future);
        let until = input_time.exists_from(inputs.newest()?.step.into());
        Some((self.downstream_of(edge, &inputs).intersection(set), until))
    }

    /// The partitions of `set` that read an input along `edge` which has expired. A reader without time
    /// has no such input, since it reads what is left.
    pub(crate) fn reading_the_expired(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        if self.asset(edge.downstream).spec.time.is_none() {
            return PartitionSet::default();
        }
        let inputs =
            self.follow_into(edge, Direction::Up, set, 0..self.existing_steps(edge.upstream).start);
        self.downstream_of(edge, &inputs).intersection(set)
    }
}

/// Steps as calendars count them, where they may be negative.
pub(crate) fn widen(steps: &Range<u32>) -> Range<i64> {
    steps.start.into()..steps.end.into()
}

/// The part of `steps` that lies within `bounds`.
pub(crate) fn narrow(steps: Range<i64>, bounds: &Range<u32>) -> Range<u32> {
    let clamp = |step: i64| step.clamp(0, u32::MAX.into()) as u32;
    shared_steps(&(clamp(steps.start)..clamp(steps.end)), bounds)
}
