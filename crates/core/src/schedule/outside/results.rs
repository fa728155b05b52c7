//! Records what an outside run has done to its partitions.

use infill_wire::{Metadata, OutsideState, RunId};

use super::{OutsideRun, Written};
use crate::catalog::{AssetId, AssetSets};
use crate::partition::PartitionSet;
use crate::schedule::SchedulerState;
use crate::status::{
    ClockTimes, CodeRun, Extent, OutsideWrite, PartitionOutcome, Revision, Timing,
};
use crate::time::UnixMillis;

/// One outcome that was reported, for some partitions of one asset.
#[derive(Clone, Debug)]
pub struct OutsideResult {
    pub asset: AssetId,
    pub partitions: PartitionSet,
    pub outcome: PartitionOutcome,
    pub metadata: Metadata,
    pub extent: Extent,
    pub code: CodeEvidence,
    /// Absent if infill saw the run begin, and hears of this as it ends.
    pub times: Option<ClockTimes>,
    /// It may have read an input before the same run wrote that.
    pub is_ahead_of_inputs: bool,
}

/// What a report shows of the code that was run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeEvidence {
    Nothing,
    Todays,
    /// It is today's, but some of it may not have taken effect.
    TodaysInPart,
    Other,
}

/// When an asset was last edited, as far as that bears on a run that is heard of late.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct AssetEdits {
    /// Its code, or its dependencies.
    pub code: Revision,
    /// The keys or the calendar of an input.
    pub reads: Revision,
}

/// A result, with what the store knows of its time.
#[derive(Clone, Debug)]
pub struct PlacedResult {
    pub result: OutsideResult,
    pub timing: Timing,
    pub edits: AssetEdits,
}

/// A result as the history of its partitions keeps it.
#[derive(Debug)]
pub struct RecordedOutsideResult {
    pub run: RunId,
    pub revision: Revision,
    /// It is shown after the entries up to this revision.
    pub position: Revision,
    pub began_at: UnixMillis,
    pub ended_at: UnixMillis,
    pub result: OutsideResult,
}

impl OutsideResult {
    /// A result for whole partitions, which says nothing else.
    pub fn new(asset: AssetId, partitions: PartitionSet, outcome: PartitionOutcome) -> Self {
        Self {
            asset,
            partitions,
            outcome,
            metadata: Metadata::new(),
            extent: Extent::Whole,
            code: CodeEvidence::Nothing,
            times: None,
            is_ahead_of_inputs: false,
        }
    }

    /// The word that a partition's history has for it, which is stored.
    pub fn in_history(&self) -> &'static str {
        match &self.outcome {
            PartitionOutcome::Materialized { .. } if self.extent == Extent::Part => "changed",
            outcome => outcome.in_history(),
        }
    }
}

impl SchedulerState {
    /// Records results of `run`, which the caller then puts back. The facts of their assets must be loaded.
    pub fn record_outside_results(&mut self, run: &mut OutsideRun, results: Vec<PlacedResult>) {
        self.record_in_order(run, results, false);
    }

    /// Closes `run` without its end, which leaves the partitions that it has named interrupted. If its end is
    /// reported after all, that takes their place.
    pub fn give_up_outside_run(&mut self, mut run: OutsideRun, error: String) {
        let named = if run.state == OutsideState::Running {
            run.named(self.graph())
        } else {
            Default::default()
        };
        let interruption = |(asset, set): (AssetId, &PartitionSet)| PlacedResult {
            result: OutsideResult::new(asset, set.clone(), PartitionOutcome::Interrupted),
            timing: run.timing,
            edits: AssetEdits::default(),
        };
        let results = named.iter().map(interruption).collect();
        self.record_in_order(&mut run, results, true);
        (run.state, run.error) = (OutsideState::Interrupted, Some(error));
        self.put_outside_run(run);
    }

    fn record_in_order(
        &mut self,
        run: &mut OutsideRun,
        mut results: Vec<PlacedResult>,
        is_unheard: bool,
    ) {
        results.retain(|placed| !placed.result.partitions.is_empty());
        let (ahead, rest): (Vec<_>, Vec<_>) =
            results.into_iter().partition(|placed| placed.result.is_ahead_of_inputs);
        for together in ahead.into_iter().rev().map(|alone| vec![alone]).chain([rest]) {
            self.record_together(run, together, is_unheard);
        }
    }

    fn record_together(
        &mut self,
        run: &mut OutsideRun,
        results: Vec<PlacedResult>,
        is_unheard: bool,
    ) {
        let codes: Vec<CodeRun> = results.iter().map(|placed| self.code_of(run, placed)).collect();
        let (revision, now) = (self.next_revision(), self.graph().now);
        let began_at = |timing: &Timing| {
            timing.reported.map_or(run.started_at, |reported| reported.times.began_at)
        };
        let writes =
            results.iter().zip(codes).map(|(PlacedResult { result, timing, .. }, code)| {
                OutsideWrite {
                    asset: result.asset,
                    partitions: &result.partitions,
                    outcome: &result.outcome,
                    extent: result.extent,
                    code,
                    timing: *timing,
                    began_at: run.began_at.unwrap_or(began_at(timing).seconds().min(now)),
                    family: run.family,
                    held_locks: run.holds.iter().any(|hold| hold.definition.is_some()),
                    lacks_beginning: run.lacks_beginning,
                    is_unheard,
                }
            });
        let mut running = AssetSets::default();
        self.runs.values().for_each(|claim| running.add_all(&claim.written(self.graph())));
        let others = self
            .outside_runs
            .values()
            .filter(|other| other.id != run.id && other.state == OutsideState::Running);
        others.for_each(|other| running.add_all(&other.held(self.graph())));
        self.changes.facts.extend(self.statuses.record_outside_writes(
            &writes.collect::<Vec<_>>(),
            &running,
            revision,
        ));

        let mut written: Vec<Written> = Vec::new();
        for PlacedResult { result, timing, .. } in results {
            let asset = &self.graph().asset(result.asset).spec.name;
            match written.iter_mut().find(|written| written.asset == *asset) {
                Some(written) => written.partitions += result.partitions.len(),
                None => written
                    .push(Written { asset: asset.clone(), partitions: result.partitions.len() }),
            }
            self.changes.outside_results.push(RecordedOutsideResult {
                run: run.id,
                revision,
                position: timing.reported.map_or(revision, |reported| reported.until),
                // The times are kept as they were reported, by which the same report is known again.
                began_at: result.times.map_or(run.started_at, |times| times.began_at),
                ended_at: timing.reported.map_or(self.clock, |reported| reported.times.ended_at),
                result,
            });
        }
        run.written.retain(|earlier| written.iter().all(|new| new.asset != earlier.asset));
        run.written.extend(written);
    }

    fn code_of(
        &mut self,
        run: &OutsideRun,
        PlacedResult { result, timing, edits }: &PlacedResult,
    ) -> CodeRun {
        let name = &self.graph().asset(result.asset).spec.name;
        let at_beginning =
            run.holds.iter().find(|hold| hold.asset == *name).and_then(|hold| hold.definition);
        let is_certain = match (result.code, at_beginning) {
            // Nothing that infill knows of is the code of a source.
            _ if self.graph().asset(result.asset).spec.is_source() => true,
            (CodeEvidence::Nothing, Some(definition)) => return CodeRun::Known(definition),
            _ if edits.reads > timing.began => return CodeRun::Other,
            (CodeEvidence::Nothing, None) if edits.code <= timing.began => run.was_seen_running,
            (CodeEvidence::Todays, _) => true,
            (CodeEvidence::TodaysInPart, _) => false,
            _ => return CodeRun::Other,
        };
        let today = self.store_definition(result.asset);
        if is_certain { CodeRun::Known(today) } else { CodeRun::Presumed(today) }
    }
}
