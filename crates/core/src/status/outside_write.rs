//! How the result of an outside run changes a partition's fact.
//!
//! The run may be heard of late, twice or out of order, so each part of the fact is compared with it in time
//! (see `occurrence`):
//!
//! | The run was | Then |
//! |---|---|
//! | over before the last build began | It overrides nothing, but it was a change to whoever read in between |
//! | begun after the last build, failure or interruption | It replaces that, as a run of infill's own would |
//! | neither | Two writers overlapped, and the partition is interrupted |
//!
//! A mark is no writer. One that falls within a run is taken to have seen that run's work.

use std::sync::Arc;

use super::occurrence::{EarlierWrites, Occurrence};
use super::{
    Build, DefinitionId, Fact, FactChange, PartitionOutcome, Revision, Setbacks, Statuses, Timing,
};
use crate::catalog::{AssetId, AssetSets, Direction};
use crate::partition::{PartitionSet, Window};
use crate::time::UnixSeconds;

/// How much of each partition a successful run wrote.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Extent {
    Whole,
    /// What was new, as an ordinary incremental model does. The old rows are as stale as they were.
    Additions,
    /// Some of its window. That is a change, and vouches for nothing.
    Part,
}

/// The code that an outside run had.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeRun {
    Known(DefinitionId),
    /// Nothing speaks against this, but it is not certain enough to clear the cause `code`.
    Presumed(DefinitionId),
    /// Not today's, and infill does not have it.
    Other,
}

/// One outcome of an outside run, for some partitions of one asset.
pub struct OutsideWrite<'a> {
    pub asset: AssetId,
    pub partitions: &'a PartitionSet,
    pub outcome: &'a PartitionOutcome,
    pub extent: Extent,
    pub code: CodeRun,
    pub timing: Timing,
    /// The instant that decides which windows were still open when it began.
    pub began_at: UnixSeconds,
    pub family: i64,
    /// Backfills were kept from reading while it wrote, so the same data version as before is no change to any.
    pub held_locks: bool,
    /// Only its end has been reported, and stands in for its beginning.
    pub lacks_beginning: bool,
    /// It counts as interrupted only because its end was never heard of.
    pub is_unheard: bool,
}

/// What an [`OutsideWrite`] means for partitions that have the same fact.
struct Effect<'a> {
    outcome: &'a PartitionOutcome,
    run: Occurrence,
    build: Build,
    /// The run adds to the last build, and does not replace it.
    keeps_build: bool,
    held_locks: bool,
    window: Window,
}

impl Statuses {
    /// Records `writes`, which share `revision` and so are no change to each other. `running` is what other runs are writing.
    pub fn record_outside_writes(
        &mut self,
        writes: &[OutsideWrite],
        running: &AssetSets,
        revision: Revision,
    ) -> Vec<FactChange> {
        let together: AssetSets =
            writes.iter().map(|write| (write.asset, write.partitions.clone())).collect();
        let mut changes = Vec::new();
        // Whether a write has cleared anything is judged by the statuses from before all of them.
        let restated: Vec<PartitionSet> =
            writes.iter().map(|write| self.beyond_additions(write, &together)).collect();
        for write in writes {
            let notes = self.note_late_blind_reads(write, &together, running, revision);
            self.apply(&notes);
            changes.extend(notes);
        }
        for (write, restated) in writes.iter().zip(restated) {
            let own = self.changes_for_outside_write(write, &restated, revision);
            self.apply(&own);
            changes.extend(own);
        }
        changes
    }

    /// The partitions that adding new rows cannot repair: those with a cause of their own, those with an input that
    /// infill itself has built since, which is a restatement, and those whose inputs have had late data.
    fn beyond_additions(&self, write: &OutsideWrite, together: &AssetSets) -> PartitionSet {
        if write.extent != Extent::Additions {
            return PartitionSet::default();
        }
        let (asset, state) = (write.asset, &self.assets[write.asset]);
        let spec = &self.graph.asset(asset).spec;
        let mut found = write.partitions.intersection(&state.stale_by_reads);
        for (span, fact) in state.facts.within(write.partitions).filter(|(_, fact)| fact.has_data())
        {
            let set = PartitionSet::from(span);
            let inputs = self.inputs_up_to_time(AssetSets::one(asset, set.clone()));
            let was_restated = inputs.iter().filter(|(id, _)| *id != asset).any(|(id, inputs)| {
                self.assets[id].facts.within(inputs).any(|(_, input)| {
                    input.params.is_some() && input.is_built() && input.outdates(fact).is_some()
                })
            });
            let has_missed_rows = !spec.dbt_model().is_some_and(|model| model.takes_late_rows)
                && inputs
                    .iter()
                    .any(|(id, set)| self.has_late_data(id, set, together.get(id), fact));
            let uninterrupted = fact.with_setbacks(|setbacks| setbacks.interrupted = None);
            if was_restated
                || has_missed_rows
                || state.own_cause(&uninterrupted, spec, false).is_some()
            {
                found.add(&set);
            }
        }
        found
    }

    /// Returns `readers` and their inputs. It looks through each input that has no time axis, because such a view or table
    /// passes on a change in any of its own inputs' partitions.
    fn inputs_up_to_time(&self, readers: AssetSets) -> AssetSets {
        self.graph.spread(readers, Direction::Up, |edge, set| {
            let is_passed_on =
                edge.stales && self.graph.asset(edge.downstream).space.time.is_none();
            if is_passed_on { set } else { PartitionSet::default() }
        })
    }

    /// Whether one of `inputs` has changed since `reader` was built, or is being `rewritten` now, although `reader` has
    /// already taken in a later one. The usual filter of an incremental model does not look back that far.
    fn has_late_data(
        &self,
        asset: AssetId,
        inputs: &PartitionSet,
        rewritten: &PartitionSet,
        reader: &Fact,
    ) -> bool {
        let state = &self.assets[asset];
        let outdating =
            state.facts.within(inputs).filter(|(_, input)| input.outdates(reader).is_some());
        let changed =
            inputs.intersection(rewritten).union(&outdating.map(|(span, _)| span).collect());
        let taken_in = inputs.intersection(&state.built).difference(&changed);
        changed.oldest().zip(taken_in.newest()).is_some_and(|(late, seen)| late.step < seen.step)
    }

    /// Nobody noted what the run found when it began. So each input that is a hole or is being written now, or that has been
    /// rebuilt since with the same data version, counts as read blind; see `blind_reads`.
    fn note_late_blind_reads(
        &self,
        write: &OutsideWrite,
        together: &AssetSets,
        running: &AssetSets,
        revision: Revision,
    ) -> Vec<FactChange> {
        let mut changes = Vec::new();
        let reading = Occurrence { revision, timing: write.timing, ..Occurrence::default() };
        let readers =
            AssetSets::one(write.asset, self.graph.existing(write.asset, write.partitions));
        let inputs = self.inputs_of(&readers);
        // What the run itself wrote is no change to it, and that must not hide what others did to it meanwhile.
        for (asset, read) in inputs.intersection(together).iter() {
            for (span, fact) in self.assets[asset].facts.within(read) {
                let is_by_others = |event: &Revision| {
                    let event = fact.occurrence(*event);
                    event.family != Some(write.family)
                        && !event.ends_before(&reading)
                        && !reading.ends_before(&event)
                };
                if let Some(event) =
                    [fact.setbacks().wiped, fact.changed].into_iter().flatten().find(is_by_others)
                {
                    changes.push(FactChange {
                        asset,
                        span,
                        fact: fact.read_blind(write.timing.began, Some(event)),
                    });
                }
            }
        }
        for (asset, read) in inputs.difference(together).iter() {
            let holes = self.holes(asset, read).union(&read.intersection(running.get(asset)));
            for (set, is_hole) in [(read.difference(&holes), false), (holes, true)] {
                for (span, fact) in self.assets[asset].facts.within(&set) {
                    let rebuilt =
                        fact.built.filter(|built| !fact.occurrence(*built).ends_before(&reading));
                    if fact.data_version.is_some() && (is_hole || rebuilt.is_some()) {
                        changes.push(FactChange {
                            asset,
                            span,
                            fact: fact.read_blind(write.timing.began, rebuilt),
                        });
                    }
                }
            }
        }
        changes
    }

    fn changes_for_outside_write(
        &self,
        write: &OutsideWrite,
        restated: &PartitionSet,
        revision: Revision,
    ) -> Vec<FactChange> {
        let (asset, state) = (self.graph.asset(write.asset), &self.assets[write.asset]);
        let run = Occurrence {
            revision,
            timing: write.timing,
            family: Some(write.family),
            absorbed: None,
            is_unheard: write.is_unheard,
            follows: write.lacks_beginning.then(EarlierWrites::default),
        };
        let closed_count =
            asset.space.time.as_ref().map_or(1, |time| time.steps_ended_by(write.began_at));
        let closed = write.partitions.in_steps(0..closed_count);
        let mut changes = Vec::new();
        for set in [write.partitions.difference(&closed), closed] {
            for (span, fact) in state.facts.covering(&set) {
                let had_other_code = fact.has_data() && !state.has_current_code(&fact, &asset.spec);
                let keeps_build = write.extent == Extent::Part || restated.contains(span.first());
                // Keeping the earlier definition would make it green again if the edit were undone.
                let definition = match write.code {
                    CodeRun::Known(id) if !(keeps_build && had_other_code) => id,
                    CodeRun::Presumed(id) if !had_other_code => id,
                    _ => DefinitionId::UNKNOWN,
                };
                let build = Build {
                    began: write.timing.began,
                    ended: revision,
                    began_at: (!asset.spec.is_source()).then_some(write.began_at),
                    definition,
                    params: None,
                    keep_downstream: false,
                };
                let effect = Effect {
                    outcome: write.outcome,
                    run,
                    build,
                    keeps_build,
                    held_locks: write.held_locks,
                    window: asset.space.window(span.first()),
                };
                changes.push(FactChange {
                    asset: write.asset,
                    span,
                    fact: fact.after_outside_run(&effect, write.extent),
                });
            }
        }
        changes
    }
}

impl Fact {
    fn read_blind(&self, reader_began: Revision, outdating_event: Option<Revision>) -> Self {
        let earlier = self.setbacks().blind_reads.as_deref().cloned().unwrap_or_default();
        let reads = Arc::new(earlier.with_late_reader(reader_began, outdating_event));
        self.with_setbacks(|setbacks| setbacks.blind_reads = Some(reads))
    }

    fn after_outside_run(&self, effect: &Effect, extent: Extent) -> Self {
        let mut run = effect.run;
        let is_later = |event: Option<Revision>| {
            event.is_some_and(|event| effect.run.ends_before(&self.occurrence(event)))
        };
        let fact = match effect.outcome {
            _ if is_later(self.built) => {
                self.under_later_build(&mut run, effect.outcome.is_materialized())
            }
            // As with infill's own runs, a mark as missing outlives a run that was in flight.
            PartitionOutcome::Materialized { .. }
                if self.setbacks().wiped > Some(run.timing.began) =>
            {
                let fact = self.without_hope_of_return();
                // The mark may have seemed to take no data away, and it took this run's.
                let latest = [fact.changed, fact.setbacks().wiped]
                    .map(|event| fact.later_of(event, &mut run));
                let after_the_run =
                    latest.into_iter().flatten().filter(|event| *event != run.revision).max();
                Self { changed: after_the_run.or(Some(run.revision)), ..fact }
            }
            PartitionOutcome::Materialized { .. } if effect.keeps_build => {
                self.added_to(effect, extent, &mut run)
            }
            PartitionOutcome::Materialized { .. } => self.rebuilt_outside(effect, &mut run),
            _ if is_later(self.setbacks().wiped) => self.clone(),
            unsuccessful => self.spoiled_outside(unsuccessful, &mut run),
        };
        let (built, changed) = (fact.built, fact.changed);
        fact.with_setbacks(|setbacks| {
            let standing = [built, changed, setbacks.failed, setbacks.interrupted];
            let writes = &mut setbacks.doubts.outside_writes;
            writes.retain(|write| write.revision != run.revision);
            writes.push(run);
            writes.retain(|write| standing.contains(&Some(write.revision)));
        })
    }

    /// Whichever of `event` and `run` ended last. If that cannot be told, `run` stands for both.
    fn later_of(&self, event: Option<Revision>, run: &mut Occurrence) -> Option<Revision> {
        match event.map(|event| self.occurrence(event)) {
            Some(other) if run.ends_before(&other) => return event,
            Some(other) if !other.ends_before(run) => run.absorb(&other),
            _ => {}
        }
        Some(run.revision)
    }

    fn under_later_build(&self, run: &mut Occurrence, has_succeeded: bool) -> Self {
        let changed =
            if self.changed.is_some_and(|changed| run.ends_before(&self.occurrence(changed))) {
                self.changed
            } else if self.data_version.is_some() || !has_succeeded {
                // The later build seemed to change nothing, but it replaced what this run had left.
                self.built
            } else {
                self.later_of(self.changed, run)
            };
        let fact = self.with_setbacks(|setbacks| {
            let writes = setbacks.doubts.outside_writes.iter_mut();
            let build = writes.filter(|write| Some(write.revision) == self.built);
            build.filter_map(|build| build.follows.as_mut()).for_each(|follows| follows.add(run));
        });
        Self { changed, ..fact }
    }

    /// Its data version goes, since readers may have seen the wreck before infill heard of it.
    fn spoiled_outside(&self, outcome: &PartitionOutcome, run: &mut Occurrence) -> Self {
        let fact = self.with_setbacks(|setbacks| {
            if *outcome == PartitionOutcome::Interrupted {
                // Hearing of this run's end must not lift an interruption that another has caused.
                run.is_unheard &= self.standing(setbacks.interrupted, run).is_none();
                setbacks.interrupted = self.later_of(setbacks.interrupted, run);
            } else {
                setbacks.failed = self.later_of(setbacks.failed, run);
            }
        });
        Self { data_version: None, ..fact }
    }

    /// The failure or interruption `event`, unless `run` has made it good.
    fn standing(&self, event: Option<Revision>, run: &Occurrence) -> Option<Occurrence> {
        let is_answered = |event: &Occurrence| event.is_unheard && event.family == run.family;
        event
            .map(|event| self.occurrence(event))
            .filter(|event| !event.ends_before(run) && !is_answered(event))
    }

    /// The last build, if it was by another writer that had not ended when `run` began.
    fn rival_build(&self, run: &Occurrence) -> Option<Occurrence> {
        let build = self.occurrence(self.built.filter(|_| self.began != self.built)?);
        let is_rival = if build.family == run.family {
            run.follows.is_none()
                && build.follows.is_some_and(|earlier| !earlier.end_before(&run.timing))
        } else {
            !build.ends_before(run)
        };
        is_rival.then_some(build)
    }

    /// The failure and the interruption that are left after the success of `run`. `rivals` are further writers
    /// that it overlapped.
    fn setbacks_after(
        &self,
        run: &mut Occurrence,
        mut rivals: Vec<Occurrence>,
    ) -> [Option<Revision>; 2] {
        let [failure, interruption] = [self.setbacks().failed, self.setbacks().interrupted]
            .map(|event| self.standing(event, run));
        // One job may report a failure in one way and a success in another, and the failure is then believed.
        let failed =
            failure.filter(|failure| run.ends_before(failure) || failure.family == run.family);
        rivals.extend(failure.filter(|_| failed.is_none()));
        rivals.extend(self.rival_build(run));
        let interrupted = match interruption {
            Some(later) if rivals.is_empty() && run.ends_before(&later) => Some(later.revision),
            None if rivals.is_empty() => None,
            _ => {
                rivals.iter().chain(&interruption).for_each(|rival| run.absorb(rival));
                Some(run.revision)
            }
        };
        [failed.map(|failure| failure.revision), interrupted]
    }

    fn added_to(&self, effect: &Effect, extent: Extent, run: &mut Occurrence) -> Self {
        let [failed, interrupted] = if extent == Extent::Part {
            let rival = self.rival_build(run).inspect(|rival| run.absorb(rival));
            let interrupted = self.setbacks().interrupted;
            [
                self.setbacks().failed,
                rival.and_then(|_| self.later_of(interrupted, run)).or(interrupted),
            ]
        } else {
            self.setbacks_after(run, Vec::new())
        };
        Self {
            changed: self.later_of(self.changed, run),
            definition: self.definition.map(|kept| match effect.build.definition {
                DefinitionId::UNKNOWN => DefinitionId::UNKNOWN,
                _ => kept,
            }),
            data_version: None,
            ..self.with_setbacks(|setbacks| {
                (setbacks.failed, setbacks.interrupted) = (failed, interrupted)
            })
        }
    }

    fn rebuilt_outside(&self, effect: &Effect, run: &mut Occurrence) -> Self {
        let unordered = |change: &Occurrence| {
            change.family.is_some_and(|family| Some(family) != run.family)
                && !change.ends_before(run)
                && !run.ends_before(change)
        };
        let rival_change = self.changed.map(|changed| self.occurrence(changed)).filter(unordered);
        let [failed, interrupted] = self.setbacks_after(run, Vec::from_iter(rival_change));
        if let Some(follows) = &mut run.follows {
            let Setbacks { failed, interrupted, marked_stale, wiped, .. } = *self.setbacks();
            let events = [self.built, self.changed, failed, interrupted, marked_stale, wiped];
            for write in events.into_iter().flatten().map(|event| self.occurrence(event)) {
                match write.follows.filter(|_| write.family == run.family) {
                    Some(same) => *follows = same,
                    None => follows.add(&write),
                }
            }
        }

        let unrivalled = self.with_setbacks(|setbacks| setbacks.doubts.outside_writes.clear());
        let built = unrivalled.after(effect.outcome, &effect.build, effect.window);
        let is_undisturbed = failed.is_none()
            && interrupted.is_none()
            && self.changed.is_none_or(|changed| self.occurrence(changed).ends_before(run));
        let is_change = built.changed != self.changed || !is_undisturbed || !effect.held_locks;
        Self {
            began: Some(run.timing.began).filter(|began| *began > Revision::EMPTY_STORE),
            changed: if is_change { self.later_of(self.changed, run) } else { self.changed },
            definition: Some(effect.build.definition),
            data_version: built.data_version.filter(|_| is_undisturbed),
            ..built.with_setbacks(|setbacks| {
                (setbacks.failed, setbacks.interrupted) = (failed, interrupted);
                setbacks.doubts.outside_writes = self.outside_writes().to_vec();
                if is_change {
                    // A change in the past does not outdate every reader, so those that were blind stay noted.
                    let earlier = self.setbacks().blind_reads.as_ref();
                    setbacks.blind_reads =
                        earlier.and_then(|reads| reads.after_keep_downstream()).map(Arc::new);
                }
            })
        }
    }
}
