//! Which partitions exist at an instant.
//!
//! Time mostly adds partitions. But `keep` takes old ones away, and so does a dependency's `last` for its
//! reader. Either is called a slide. A slide takes inputs from their readers just as an edit can, and is
//! recorded like one (see `status/lost_inputs.rs`).

use std::ops::Range;
use std::sync::Arc;

use infill_wire::{Result, words};

use super::{Asset, AssetId, AssetSets, Catalog, Edge, narrow, widen};
use crate::partition::selection::{self, SelectionTarget};
use crate::partition::{Partition, PartitionSet, Span, shared_steps};
use crate::time::UnixSeconds;

/// A catalog at one instant. Time adds partitions, so a later instant needs a new graph.
#[derive(Clone, Debug)]
pub struct Graph {
    pub catalog: Arc<Catalog>,
    /// The instant that decides which partitions exist.
    pub now: UnixSeconds,
    /// When the latest slide was, if there has been one.
    pub slid_at: Option<UnixSeconds>,
    /// Indexed by [`AssetId`].
    step_counts: Vec<StepCounts>,
}

/// How far time has come for one asset. Each count is of steps from the asset's first.
#[derive(Clone, Copy, Debug, PartialEq)]
struct StepCounts {
    /// The steps that have come to exist. The other counts are of some of these.
    existing: u32,
    /// The steps whose windows have ended.
    closed: u32,
    /// The steps that are past the asset's `final_after`.
    finalized: u32,
    /// The steps that are past the asset's `keep`.
    expired: u32,
    /// The steps that a dependency's `last` counts back from. It is 0 if the asset has no such reader.
    counted_for_last: u32,
}

impl StepCounts {
    fn of(
        catalog: &Catalog,
        id: AssetId,
        now: UnixSeconds,
        slides_until: Option<UnixSeconds>,
    ) -> Self {
        let asset = &catalog.assets[id];
        let Some(time) = &asset.space.time else {
            return Self { existing: 1, closed: 1, finalized: 0, expired: 0, counted_for_last: 0 };
        };
        let existing = time.step_count(now);
        let ended_by = |instant: UnixSeconds| time.steps_ended_by(instant).min(existing);
        let finalized =
            asset.spec.final_after.map_or(0, |after| ended_by(now - after.as_secs() as i64));
        let is_read_with_last = catalog.outputs(id).any(|edge| edge.time.last.is_some());
        let slid = slides_until.filter(|_| is_read_with_last || time.keep_seconds.is_some());
        let slid = slid.map_or(0..0, |instant| time.existing_steps(instant.min(now)));
        let counted_for_last = if is_read_with_last { slid.end } else { 0 };
        Self { existing, closed: ended_by(now), finalized, expired: slid.start, counted_for_last }
    }

    fn slid_at(&self, asset: &Asset) -> Option<UnixSeconds> {
        let time = asset.space.time.as_ref()?;
        let latest_of = |count: u32| count.checked_sub(1).map(i64::from);
        let expiry = latest_of(self.expired).zip(time.keep_seconds);
        let expiry =
            expiry.map(|(step, keep)| (time.end_of(step) + keep).max(time.exists_from(step)));
        expiry.max(latest_of(self.counted_for_last).map(|step| time.exists_from(step)))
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
        Self::with_slides_until(catalog, now, Some(now))
    }

    /// The graph at `now`, as if no slide had happened after the instant `until`, or else at all.
    pub fn with_slides_until(
        catalog: Arc<Catalog>,
        now: UnixSeconds,
        until: Option<UnixSeconds>,
    ) -> Self {
        let step_counts: Vec<StepCounts> =
            (0..catalog.assets.len()).map(|id| StepCounts::of(&catalog, id, now, until)).collect();
        let slides = step_counts
            .iter()
            .zip(&catalog.assets)
            .filter_map(|(counts, asset)| counts.slid_at(asset));
        Self { slid_at: slides.max(), catalog, now, step_counts }
    }

    pub fn asset(&self, asset: AssetId) -> &Asset {
        &self.catalog.assets[asset]
    }

    /// How many steps of `asset` have come to exist, including any that have expired since. It is 1
    /// without a time axis.
    pub fn step_count(&self, asset: AssetId) -> u32 {
        self.step_counts[asset].existing
    }

    pub fn existing_steps(&self, asset: AssetId) -> Range<u32> {
        self.step_counts[asset].expired..self.step_counts[asset].existing
    }

    /// The steps of the input that anything can read along `edge`.
    pub fn readable_steps(&self, edge: &Edge) -> Range<u32> {
        let StepCounts { existing, expired, counted_for_last, .. } =
            self.step_counts[edge.upstream];
        edge.time.last.map_or(0, |last| counted_for_last.saturating_sub(last)).max(expired)
            ..existing
    }

    /// The existing steps of `asset` whose windows have ended.
    pub fn closed_steps(&self, asset: AssetId) -> Range<u32> {
        self.step_counts[asset].expired..self.step_counts[asset].closed
    }

    /// The partitions of `set` that are past their `final_after`, or read an input that has expired.
    pub fn final_among(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let mut found = set.in_steps(0..self.step_counts[asset].finalized);
        self.catalog.inputs(asset).for_each(|edge| found.add(&self.reading_the_expired(edge, set)));
        found
    }

    pub fn is_final(&self, asset: AssetId, partition: Partition) -> bool {
        !self.final_among(asset, &partition.into()).is_empty()
    }

    /// Is false only if no partition of `asset` is final, and is quick to answer.
    pub fn may_have_final(&self, asset: AssetId) -> bool {
        self.step_counts[asset].finalized > 0
            || self.catalog.inputs(asset).any(|edge| self.step_counts[edge.upstream].expired > 0)
    }

    /// The names of the assets in `sets`, cut to a length that suits a message.
    pub fn list_names(&self, sets: &AssetSets) -> String {
        let names: Vec<&str> = sets.iter().map(|(id, _)| &*self.asset(id).spec.name).collect();
        words::shorten(&names.join(", "), 200)
    }

    /// Every partition of `asset` that exists.
    pub fn all_partitions(&self, asset: AssetId) -> PartitionSet {
        self.asset(asset).space.across_lanes(self.existing_steps(asset))
    }

    /// The partitions of `set` that exist.
    pub fn existing(&self, asset: AssetId, set: &PartitionSet) -> PartitionSet {
        let (space, steps) = (&self.asset(asset).space, self.existing_steps(asset));
        set.spans()
            .map(|span| space.span_in(span.lane, &shared_steps(&span.steps, &steps)))
            .collect()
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

    /// The assets that have slid by the time of `other`, a graph of the same catalog.
    pub fn slid_by(&self, other: &Self) -> Vec<AssetId> {
        let slides = |counts: &StepCounts| (counts.expired, counts.counted_for_last);
        let has_slid = |asset: &AssetId| {
            slides(&self.step_counts[*asset]) != slides(&other.step_counts[*asset])
        };
        (0..self.step_counts.len()).filter(has_slid).collect()
    }

    /// The partitions of `asset` that `other`, a graph of another catalog or instant, has too.
    pub fn also_in(&self, asset: AssetId, other: &Self) -> PartitionSet {
        let Asset { spec, space, .. } = self.asset(asset);
        let Some(other_id) = other.catalog.id_of(&spec.name) else { return Default::default() };
        let (other_space, other_steps) =
            (&other.asset(other_id).space, other.existing_steps(other_id));
        let shared = self.steps_also_in(asset, other.asset(other_id), &other_steps);
        let in_lane = |lane: u32| {
            let theirs =
                other_space.span_in(other_space.lane_of(space.lane_name(lane))?, &other_steps);
            let lifetime = match (&space.time, &other_space.time) {
                _ if theirs.is_empty() => return None,
                (Some(own), Some(other)) => other.translate(widen(&theirs.steps), own),
                _ => 0..1,
            };
            Some(shared.at_times_of(Span::new(lane, narrow(lifetime, &space.lifetime(lane)))))
        };
        (0..space.lane_count()).filter_map(in_lane).flatten().collect()
    }

    /// The existing steps of `asset` whose windows are among `other_steps` of `other`, in lane 0.
    pub fn steps_also_in(
        &self,
        asset: AssetId,
        other: &Asset,
        other_steps: &Range<u32>,
    ) -> PartitionSet {
        let in_lane = |steps: Range<i64>| Span::new(0, narrow(steps, &self.existing_steps(asset)));
        match (&self.asset(asset).space.time, &other.space.time) {
            (None, None) => in_lane(0..1).into(),
            (Some(own), Some(theirs)) if own.shares_calendar(theirs) => {
                in_lane(theirs.translate(widen(other_steps), own)).into()
            }
            (Some(own), Some(theirs)) if own.calendar.differs_at_most_in_days(&theirs.calendar) => {
                theirs
                    .unbroken(widen(other_steps))
                    .map(|piece| in_lane(theirs.translate(piece, own)))
                    .collect()
            }
            _ => PartitionSet::default(),
        }
    }
}
