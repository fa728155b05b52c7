//! Which partitions exist at an instant, and which depend on which.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use infill_wire::Result;

use super::{Asset, AssetId, AssetSets, Catalog, Edge, Offsets};
use crate::partition::selection::{
    Target, {self},
};
use crate::partition::{Partition, PartitionSet, Span};
use crate::time::UnixSeconds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Up,
    Down,
}

#[derive(Clone, Debug)]
pub struct Graph {
    pub catalog: Arc<Catalog>,
    /// The instant that decides which partitions exist.
    pub now: UnixSeconds,
    lengths: Vec<u32>,
}

pub struct Selected {
    /// One for each asset asked about, even if empty.
    pub sets: Vec<(AssetId, PartitionSet)>,
    pub warnings: Vec<String>,
}

impl Graph {
    pub fn new(catalog: Arc<Catalog>, now: UnixSeconds) -> Self {
        let lengths = catalog.assets.iter().map(|asset| asset.space.len(now)).collect();
        Self { catalog, now, lengths }
    }

    pub fn asset(&self, asset: AssetId) -> &Asset {
        &self.catalog.assets[asset]
    }

    /// How many time steps exist; 1 without a time axis.
    pub fn len(&self, asset: AssetId) -> u32 {
        self.lengths[asset]
    }

    pub fn all(&self, asset: AssetId) -> PartitionSet {
        self.asset(asset).space.across(0..self.len(asset))
    }

    pub fn existing(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let len = self.len(asset);
        set.spans()
            .map(|span| Span::new(span.lane, span.steps.start..span.steps.end.min(len)))
            .collect()
    }

    pub fn select(&self, assets: &[AssetId], text: &str) -> Result<Selected> {
        let targets: Vec<Target> = assets.iter().map(|asset| self.target(*asset)).collect();
        let (sets, warnings) = selection::select(text, &targets, self.now)?;
        Ok(Selected { sets: assets.iter().copied().zip(sets).collect(), warnings })
    }

    pub fn select_one(&self, asset: AssetId, text: &str) -> Result<Partition> {
        selection::select_one(text, self.target(asset), self.now)
    }

    fn target(&self, asset: AssetId) -> Target<'_> {
        Target { name: &self.asset(asset).spec.name, space: &self.asset(asset).space }
    }

    pub fn upstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        self.follow(edge, Direction::Up, set)
    }

    pub fn downstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        self.follow(edge, Direction::Down, set)
    }

    /// The existing partitions at the other end of `edge` from `set`.
    pub fn follow(&self, edge: &Edge, direction: Direction, set: &PartitionSet) -> PartitionSet {
        let (from, to) = match direction {
            Direction::Up => (edge.downstream, edge.upstream),
            Direction::Down => (edge.upstream, edge.downstream),
        };
        let (source, target) = (&self.asset(from).space, &self.asset(to).space);
        let steps = |span: &Span| {
            let steps = span.steps.start.into()..span.steps.end.into();
            self.clamp(to, self.follow_steps(edge, direction, steps))
        };
        if source.keys.is_some() && target.keys.is_some() && !edge.all_keys {
            let same_key = |span: Span| {
                Some(Span::new(target.lane_of(source.lane_name(span.lane))?, steps(&span)))
            };
            return set.spans().filter_map(same_key).collect();
        }
        let times: PartitionSet = set.spans().map(|span| Span::new(0, steps(&span))).collect();
        if target.lanes() == 1 {
            return times;
        }
        let in_lane = |lane: u32| times.spans().map(move |span| Span::new(lane, span.steps));
        (0..target.lanes()).flat_map(in_lane).collect()
    }

    fn follow_steps(&self, edge: &Edge, direction: Direction, steps: Range<i64>) -> Range<i64> {
        let (up, down) =
            (&self.asset(edge.upstream).spec.time, &self.asset(edge.downstream).spec.time);
        let (Some(up), Some(down)) = (up, down) else { return 0..i64::MAX };
        let Offsets { first, last } = edge.offsets;
        match direction {
            Direction::Up => down.translate(steps.start + first..steps.end + last, up),
            Direction::Down => {
                let read = up.translate(steps, down);
                read.start - last..read.end - first
            }
        }
    }

    fn clamp(&self, asset: AssetId, steps: Range<i64>) -> Range<u32> {
        let len = i64::from(self.len(asset));
        steps.start.clamp(0, len) as u32..steps.end.clamp(0, len) as u32
    }

    /// The partitions of `set` that read one of `inputs` along `edge`.
    pub fn reading(&self, edge: &Edge, set: &PartitionSet, inputs: &PartitionSet) -> PartitionSet {
        if set.is_empty() || inputs.is_empty() {
            return PartitionSet::default();
        }
        self.downstream_of(edge, &self.upstream_of(edge, set).intersection(inputs))
            .intersection(set)
    }

    /// The partitions of `set` that read a window which has not closed, and when the last will have.
    pub fn reading_the_future(
        &self,
        edge: &Edge,
        set: &PartitionSet,
    ) -> Option<(PartitionSet, UnixSeconds)> {
        let (up, down) = (self.asset(edge.upstream), self.asset(edge.downstream));
        let (time, _) = (up.spec.time.as_ref()?, down.spec.time.as_ref()?);
        let next = i64::from(self.len(edge.upstream));
        let joins_keys = up.space.keys.is_some() && down.space.keys.is_some() && !edge.all_keys;
        let mut early = PartitionSet::default();
        let mut last_read = None;
        for span in set.spans() {
            let steps = span.steps.start.into()..span.steps.end.into();
            let read = self.follow_steps(edge, Direction::Up, steps);
            let future = read.start.max(next)..read.end.min(time.limit());
            let lacks_key = || up.space.lane_of(down.space.lane_name(span.lane)).is_none();
            if future.is_empty() || up.space.lanes() == 0 || (joins_keys && lacks_key()) {
                continue;
            }
            last_read = last_read.max(Some(future.end - 1));
            let readers =
                self.clamp(edge.downstream, self.follow_steps(edge, Direction::Down, future));
            let steps = readers.start.max(span.steps.start)..readers.end.min(span.steps.end);
            early.insert(Span::new(span.lane, steps));
        }
        Some((early, time.exists_from(last_read?)))
    }

    /// `seeds` and all that can be reached from them in `direction`, passing only through the
    /// partitions that `admit` keeps of those it is offered at the far end of an edge.
    pub fn spread(
        &self,
        seeds: AssetSets,
        direction: Direction,
        admit: impl Fn(&Edge, PartitionSet) -> PartitionSet,
    ) -> AssetSets {
        let mut reached = seeds.clone();
        let mut frontier = seeds;
        while let Some((asset, set)) = frontier.pop(direction) {
            for edge in self.catalog.edges(asset, direction) {
                let target = edge.towards(direction);
                let admit_new =
                    |set: PartitionSet| admit(edge, set.difference(reached.get(target)));
                let mut found = admit_new(self.follow(edge, direction, &set));
                if edge.upstream == edge.downstream && edge.offsets.last == -1 {
                    found = self.run_along_chain(target, found, direction, admit_new);
                }
                reached.add(target, &found);
                frontier.add(target, &found);
            }
        }
        reached
    }

    /// Where each partition reads the one before, takes strides that double instead of single steps.
    fn run_along_chain(
        &self,
        asset: AssetId,
        mut found: PartitionSet,
        direction: Direction,
        admit: impl Fn(PartitionSet) -> PartitionSet,
    ) -> PartitionSet {
        for Span { lane, mut steps } in found.spans().collect::<Vec<_>>() {
            for stride in (0..32).map(|power| 1_u32 << power) {
                let ahead = match direction {
                    Direction::Down => {
                        steps.end..steps.end.saturating_add(stride).min(self.len(asset))
                    }
                    Direction::Up => steps.start.saturating_sub(stride)..steps.start,
                };
                if ahead.is_empty() {
                    break;
                }
                let ahead = Span::new(lane, ahead);
                let nearest =
                    if direction == Direction::Down { ahead.first() } else { ahead.last() };
                let open = admit(PartitionSet::from(ahead.clone()).difference(&found));
                let Some(gained) = open.span_at(nearest) else { break };
                steps = steps.start.min(gained.steps.start)..steps.end.max(gained.steps.end);
                if gained != ahead {
                    break;
                }
            }
            found.insert(Span::new(lane, steps));
        }
        found
    }

    /// The assets whose number of partitions differs in `other`.
    pub fn resized(&self, other: &Self) -> BTreeSet<AssetId> {
        (0..self.lengths.len()).filter(|asset| self.len(*asset) != other.len(*asset)).collect()
    }
}
