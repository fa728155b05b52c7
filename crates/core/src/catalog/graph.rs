//! Which partitions exist at an instant, and which depend on which.

use std::ops::Range;
use std::sync::Arc;

use infill_wire::{Result, words};

use super::{Asset, AssetId, AssetSets, Catalog, Edge};
use crate::partition::selection::{self, SelectionTarget};
use crate::partition::{Partition, PartitionSet, Span};
use crate::time::UnixSeconds;

/// Which way to follow an edge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// From a reader to its inputs.
    Up,
    /// From an input to its readers.
    Down,
}

/// A catalog at one instant. Time adds partitions, so a later instant needs a new graph.
#[derive(Clone, Debug)]
pub struct Graph {
    pub catalog: Arc<Catalog>,
    /// The instant that decides which partitions exist.
    pub now: UnixSeconds,
    /// Indexed by [`AssetId`].
    step_counts: Vec<StepCounts>,
}

/// How far time has come for one asset. Each count is of steps from the asset's first.
#[derive(Clone, Copy, Debug, PartialEq)]
struct StepCounts {
    existing: u32,
    /// The existing steps whose windows have ended.
    closed: u32,
    /// The existing steps that are past the asset's `final_after`.
    finalized: u32,
}

impl StepCounts {
    fn of(asset: &Asset, now: UnixSeconds) -> Self {
        let existing = asset.space.step_count(now);
        let Some(time) = &asset.space.time else {
            return Self { existing, closed: existing, finalized: 0 };
        };
        let ended_by = |instant: UnixSeconds| time.steps_ended_by(instant).min(existing);
        let finalized =
            asset.spec.final_after.map_or(0, |after| ended_by(now - after.as_secs() as i64));
        Self { existing, closed: ended_by(now), finalized }
    }
}

/// What a selection picked.
pub struct SelectedPartitions {
    /// A set for each asset that was asked about, even if it is empty.
    pub sets: Vec<(AssetId, PartitionSet)>,
    /// One for each range that was cut to the partitions that exist.
    pub warnings: Vec<String>,
}

impl Graph {
    pub fn new(catalog: Arc<Catalog>, now: UnixSeconds) -> Self {
        let step_counts = catalog.assets.iter().map(|asset| StepCounts::of(asset, now)).collect();
        Self { catalog, now, step_counts }
    }

    pub fn asset(&self, asset: AssetId) -> &Asset {
        &self.catalog.assets[asset]
    }

    /// How many steps of `asset` exist, or 1 without a time axis.
    pub fn step_count(&self, asset: AssetId) -> u32 {
        self.step_counts[asset].existing
    }

    /// The steps of `asset` whose windows have ended.
    pub fn closed_steps(&self, asset: AssetId) -> Range<u32> {
        0..self.step_counts[asset].closed
    }

    /// The steps of `asset` that are past its `final_after`.
    pub fn final_steps(&self, asset: AssetId) -> Range<u32> {
        0..self.step_counts[asset].finalized
    }

    /// The partitions of `set` that are final.
    pub fn final_among(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        set.in_steps(self.final_steps(asset))
    }

    /// The names of the assets in `sets`, cut to a length that suits a message.
    pub fn list_names(&self, sets: &AssetSets) -> String {
        let names: Vec<&str> = sets.iter().map(|(id, _)| &*self.asset(id).spec.name).collect();
        words::shorten(&names.join(", "), 200)
    }

    /// Every partition of `asset` that exists.
    pub fn all_partitions(&self, asset: AssetId) -> PartitionSet {
        self.asset(asset).space.across_lanes(0..self.step_count(asset))
    }

    /// `set` without the steps that do not exist yet.
    pub fn existing(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        set.in_steps(0..self.step_count(asset))
    }

    /// Applies the selection `text` to `assets`. The language is explained in [`selection`].
    pub fn select(&self, assets: &[AssetId], text: &str) -> Result<SelectedPartitions> {
        let targets: Vec<SelectionTarget> =
            assets.iter().map(|asset| self.target(*asset)).collect();
        let (sets, warnings) = selection::select(text, &targets, self.now)?;
        Ok(SelectedPartitions { sets: assets.iter().copied().zip(sets).collect(), warnings })
    }

    /// Whether every term of the selection `text` names a time, and none a key of one of `assets`.
    pub fn is_by_time(&self, assets: &[AssetId], text: &str) -> bool {
        let targets: Vec<SelectionTarget> =
            assets.iter().map(|asset| self.target(*asset)).collect();
        selection::is_by_time(text, &targets)
    }

    /// The one partition of `asset` that `text` names; it is an error if it names more or none.
    pub fn select_one(&self, asset: AssetId, text: &str) -> Result<Partition> {
        selection::select_one(text, self.target(asset), self.now)
    }

    fn target(&self, asset: AssetId) -> SelectionTarget<'_> {
        SelectionTarget { name: &self.asset(asset).spec.name, space: &self.asset(asset).space }
    }

    /// The existing inputs that the partitions of `set` read along `edge`.
    pub fn upstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        self.follow(edge, Direction::Up, set)
    }

    /// The existing partitions that read any of `set` along `edge`.
    pub fn downstream_of(&self, edge: &Edge, set: &PartitionSet) -> PartitionSet {
        self.follow(edge, Direction::Down, set)
    }

    /// The existing partitions at the other end of `edge` from `set`.
    ///
    /// Time and keys are mapped separately. A partition reads the inputs whose windows overlap its
    /// own, once the edge's time mapping has moved that. Where both assets have keys, it reads only
    /// the key with the same name, unless the edge maps keys or says `all_keys`. Where either asset
    /// lacks an axis, nothing narrows the mapping on that axis.
    pub fn follow(&self, edge: &Edge, direction: Direction, set: &PartitionSet) -> PartitionSet {
        let to = edge.towards(direction);
        let (target, spans) = (&self.asset(to).space, self.spans_to_follow(edge, direction, set));
        let far_steps = |span: &Span| {
            let steps = span.steps.start.into()..span.steps.end.into();
            self.clamp(to, self.follow_steps(edge, direction, steps))
        };
        if self.joins_keys(edge) {
            let in_related_lanes = |span: Span| {
                let steps = far_steps(&span);
                self.follow_lane(edge, direction, span.lane)
                    .map(move |lane| Span::new(lane, steps.clone()))
            };
            return spans.flat_map(in_related_lanes).collect();
        }
        // Keys are not matched up, so the times of all source lanes apply to every target lane.
        let times: PartitionSet = spans.map(|span| Span::new(0, far_steps(&span))).collect();
        if target.lane_count() == 1 {
            return times;
        }
        let in_lane = |lane: u32| times.spans().map(move |span| Span::new(lane, span.steps));
        (0..target.lane_count()).flat_map(in_lane).collect()
    }

    /// The spans of `set`, cut into single partitions if a longer one would not map to a range.
    fn spans_to_follow(
        &self,
        edge: &Edge,
        direction: Direction,
        set: &PartitionSet,
    ) -> impl Iterator<Item = Span> {
        let reader = self.asset(edge.downstream).spec.time.as_ref();
        let may_skip = direction == Direction::Up
            && reader.is_some_and(|reader| edge.time.may_skip_inputs(reader));
        set.spans().flat_map(move |Span { lane, steps }| {
            let length = if may_skip { 1 } else { steps.end - steps.start };
            steps.step_by(length as usize).map(move |start| Span::new(lane, start..start + length))
        })
    }

    /// Maps `steps` to the other end of `edge`, whether the steps there exist or not.
    fn follow_steps(&self, edge: &Edge, direction: Direction, steps: Range<i64>) -> Range<i64> {
        let (up, down) =
            (&self.asset(edge.upstream).spec.time, &self.asset(edge.downstream).spec.time);
        let (Some(up), Some(down)) = (up, down) else { return 0..i64::MAX };
        match direction {
            Direction::Up => edge.time.inputs_of(steps, down, up),
            Direction::Down => edge.time.readers_of(steps, down, up),
        }
    }

    /// The steps of the reader that read any existing step of the input along `edge`, whatever
    /// their keys.
    pub fn steps_with_inputs(&self, edge: &Edge) -> Range<u32> {
        let inputs = 0..self.step_count(edge.upstream).into();
        self.clamp(edge.downstream, self.follow_steps(edge, Direction::Down, inputs))
    }

    /// Cuts `steps` to those of `asset` that exist.
    fn clamp(&self, asset: AssetId, steps: Range<i64>) -> Range<u32> {
        let len = i64::from(self.step_count(asset));
        steps.start.clamp(0, len) as u32..steps.end.max(steps.start).clamp(0, len) as u32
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
        let (up, down) = (self.asset(edge.upstream), self.asset(edge.downstream));
        let (input_time, _) = (up.spec.time.as_ref()?, down.spec.time.as_ref()?);
        let first_future_step = i64::from(self.step_count(edge.upstream));
        let joins_keys = self.joins_keys(edge);
        let mut too_early = PartitionSet::default();
        let mut last_read = None;
        for span in self.spans_to_follow(edge, Direction::Up, set) {
            let steps = span.steps.start.into()..span.steps.end.into();
            let read = self.follow_steps(edge, Direction::Up, steps);
            let future =
                read.start.max(first_future_step)..read.end.min(input_time.max_step_count());
            let lacks_key = || self.follow_lane(edge, Direction::Up, span.lane).next().is_none();
            if future.is_empty() || up.space.lane_count() == 0 || (joins_keys && lacks_key()) {
                continue;
            }
            last_read = last_read.max(Some(future.end - 1));
            let readers =
                self.clamp(edge.downstream, self.follow_steps(edge, Direction::Down, future));
            let steps = readers.start.max(span.steps.start)..readers.end.min(span.steps.end);
            too_early.insert(Span::new(span.lane, steps));
        }
        Some((too_early, input_time.exists_from(last_read?)))
    }

    /// The partitions that have come to exist, closed or become final by the time of `later`, a
    /// graph of the same catalog. Returns `None` if the clock went back and undid any of that.
    pub fn aged_by(&self, later: &Self) -> Option<AssetSets> {
        let mut aged = AssetSets::default();
        for (asset, (before, after)) in self.step_counts.iter().zip(&later.step_counts).enumerate()
        {
            let passed = [
                before.existing..after.existing,
                before.closed..after.closed,
                before.finalized..after.finalized,
            ];
            for steps in passed.into_iter().filter(|steps| steps.start != steps.end) {
                if steps.end < steps.start {
                    return None;
                }
                aged.add(asset, &self.asset(asset).space.across_lanes(steps));
            }
        }
        Some(aged)
    }

    /// The partitions of `asset` that `other`, a graph of another catalog, has too.
    pub fn also_in(&self, asset: AssetId, other: &Self) -> PartitionSet {
        let Asset { spec, space, .. } = self.asset(asset);
        let Some(other_id) = other.catalog.id_of(&spec.name) else { return Default::default() };
        let other_space = &other.asset(other_id).space;
        let other_steps = 0..i64::from(other.step_count(other_id));
        let steps = match (&space.time, &other_space.time) {
            (None, None) => other_steps,
            (Some(own), Some(theirs)) if own.shares_calendar(theirs) => {
                theirs.translate(other_steps, own)
            }
            _ => 0..0,
        };
        let steps = self.clamp(asset, steps);
        (0..space.lane_count())
            .filter(|lane| other_space.lane_of(space.lane_name(*lane)).is_some())
            .map(|lane| Span::new(lane, steps.clone()))
            .collect()
    }
}
