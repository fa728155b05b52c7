//! The publishing and the undoing of a staged backfill, each of which is called a switch.
//!
//! The data lies in other systems, so a switch takes two writes to the store. The first records the intent, as an
//! outside run that holds the partitions, and puts them in doubt. The second records all the facts, or takes the doubt
//! back if the data was not switched. An intent names the lease of the process that carries it out, and once that lease
//! has ended any other process takes it over.

use infill_wire::{
    BackfillId, BackfillState, Error, OutsideSource, OutsideState, Result, RunId, Switch, words,
};
use serde::{Deserialize, Serialize};

use super::{Publication, StagedPartition, Verdict};
use crate::catalog::{AssetId, AssetSets, Graph, WebhookEvent};
use crate::schedule::outside::Footprint;
use crate::schedule::{Actor, Backfill, Hold, OutsideRun, Phase, RecordedMark, SchedulerState};
use crate::status::{
    Build, Content, MarkKind, Marking, PublishedBuild, ReplacedFact, Revision, Undo,
};
use crate::time::{self, UnixMillis};

/// A switch whose intent is recorded and whose end is not. It is kept in the `events` of its outside run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenSwitch {
    pub run: RunId,
    pub backfill: BackfillId,
    pub direction: Switch,
    /// The revision at which its partitions were put in doubt.
    pub began: Revision,
    pub lease: String,
    /// Who asked for it.
    pub by: String,
}

/// The staged partitions that the store knows to be out of date.
#[derive(Debug, Default)]
pub struct Outdated {
    /// Their live data has been written since they were compared with it.
    pub overwritten: AssetSets,
    /// They read `changed_inputs` before those changed.
    pub readers: AssetSets,
    pub changed_inputs: AssetSets,
    /// Their code has been edited since. Publishing them is allowed, and leaves them stale.
    pub with_old_code: AssetSets,
}

impl Outdated {
    /// What a retry stages again.
    pub fn all(&self) -> AssetSets {
        let mut all = self.overwritten.clone();
        all.add_all(&self.readers);
        all.add_all(&self.with_old_code);
        all
    }

    /// Says what is overwritten, what has changed inputs, and what has old code, where there is any.
    pub fn describe(&self, graph: &Graph, id: BackfillId) -> [Option<String>; 3] {
        let names = |sets: &AssetSets| (!sets.is_empty()).then(|| graph.describe_partitions(sets));
        let again = format!("`infill retry {id}` stages that again");
        [
            names(&self.overwritten).map(|names| format!("{names} changed after being staged; {again}, with what depends on it")),
            (names(&self.changed_inputs).zip(names(&self.readers)))
                .map(|(inputs, readers)| format!("its input {inputs} changed after {readers} read it; {again}, or --allow-stale publishes it as stale")),
            names(&self.with_old_code).map(|names| format!("the code of {names} was edited after it was staged, so publishing leaves it stale; {again}")),
        ]
    }
}

impl Graph {
    /// Names partitions for a message, such as "orders 2024-03-01..2024-03-04".
    pub fn describe_partitions(&self, sets: &AssetSets) -> String {
        let describe = |(asset, set)| {
            let asset = self.asset(asset);
            let selection = if asset.spec.is_partitioned() {
                asset.space.selection(set)
            } else {
                String::new()
            };
            format!("{} {}", asset.spec.name, words::shorten(&selection, 120)).trim_end().to_owned()
        };
        words::shorten(&sets.iter().map(describe).collect::<Vec<_>>().join("; "), 600)
    }
}

impl Backfill {
    /// The partitions of the configured assets of which `verdict` holds.
    pub fn judged(&self, verdict: Verdict) -> AssetSets {
        self.asset_work
            .iter()
            .filter_map(|work| Some((work.asset?, work.judged(verdict).clone())))
            .collect()
    }

    /// Fails unless the backfill is at the point in its life at which it can be switched this way.
    pub fn check_ready_to_switch(&self, direction: Switch, clock: UnixMillis) -> Result<()> {
        let (id, stage) = (self.id, self.stage_record()?);
        let problem = match (direction, stage.kept_until) {
            _ if stage.switch == Some(Switch::Publishing) => "is being published".to_owned(),
            _ if stage.switch == Some(Switch::Undoing) => "is being undone".to_owned(),
            _ if stage.undone_at.is_some() => {
                "has been undone; launch it again to stage it afresh".to_owned()
            }
            _ if stage.discarded_at.is_some() => {
                "has been discarded; launch it again to stage it afresh".to_owned()
            }
            (Switch::Publishing, _) if stage.publication.is_some() => {
                "has been published already".to_owned()
            }
            (Switch::Publishing, _) if self.state.has_ended() => {
                format!(
                    "did not build everything ({}); `infill retry {id}` takes up the rest",
                    self.counts().describe()
                )
            }
            (Switch::Publishing, _) if self.state != BackfillState::Staged => {
                format!("is {}, and not staged yet", self.state)
            }
            (Switch::Undoing, _) if stage.publication.is_none() => {
                format!("has not been published; `infill discard {id}` gives it up")
            }
            (Switch::Undoing, Some(until)) if until <= clock => format!(
                "could be undone only until {}; set `keep_undo` under [project] to keep replaced data for longer",
                time::format_utc(until.seconds())
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("backfill {id} {problem}")))
    }

    /// Fails unless each staged asset still has the partitions and the `writes` that it was staged with.
    pub fn check_targets(&self, graph: &Graph, staged: &[StagedPartition]) -> Result<()> {
        let is_elsewhere = |staged: &&StagedPartition| {
            let writes = self.asset_work[staged.work_index]
                .asset
                .and_then(|asset| graph.asset(asset).spec.writes.as_ref());
            writes.is_none_or(|writes| writes.identity != staged.build.target)
        };
        staged.iter().find(is_elsewhere).map_or(Ok(()), |staged| {
            Err(Error::invalid(format!(
                "{} no longer has the partitions, `writes` or `database` that backfill {} staged it with; put them back",
                self.asset_work[staged.work_index].name, self.id
            )))
        })
    }

    fn asset_of(&self, staged: &StagedPartition) -> Option<AssetId> {
        self.asset_work[staged.work_index].asset
    }
}

impl SchedulerState {
    pub fn open_switches(&self) -> impl Iterator<Item = OpenSwitch> {
        self.outside_runs.values().filter_map(OutsideRun::as_switch)
    }

    /// The facts of the backfill's assets must be loaded.
    pub fn outdated_in_stage(&self, backfill: &Backfill, staged: &[StagedPartition]) -> Outdated {
        let (statuses, built) = (&self.statuses, backfill.at(Phase::Succeeded));
        let mut outdated =
            Outdated { overwritten: backfill.judged(Verdict::Spoiled), ..Outdated::default() };
        for entry @ StagedPartition { partition, build, .. } in staged {
            let Some(asset) = backfill.asset_of(entry) else { continue };
            let own = AssetSets::one(asset, *partition);
            if statuses.fact(asset, *partition).was_written_since(build.began) {
                outdated.overwritten.add_all(&own);
            }
            let inputs = statuses.inputs_changed_since(&own, build.began, &built);
            if !inputs.is_empty() {
                outdated.readers.add_all(&own);
                outdated.changed_inputs.add_all(&inputs);
            }
            if !statuses.is_current_code(asset, build.definition) {
                outdated.with_old_code.add_all(&own);
            }
        }
        outdated
    }

    /// A run in flight that writes `switched`, its inputs or its readers, or reads any of it.
    pub fn run_in_the_way_of(&self, switched: &AssetSets) -> Option<RunId> {
        let (graph, busy) = (self.graph(), Footprint::of(self.graph(), switched.clone()).busy);
        let own = self.runs.values().map(|claim| (claim.id, claim.written(graph)));
        let outside = self.outside_runs.values().filter(|run| run.state == OutsideState::Running);
        let mut runs = own.chain(outside.map(|run| (run.id, run.held(graph))));
        runs.find(|(_, written)| !busy.intersection(written).is_empty()).map(|(id, _)| id)
    }

    /// Records the intent of a switch that [`Backfill::check_ready_to_switch`] has allowed.
    pub fn begin_switch(
        &mut self,
        id: BackfillId,
        direction: Switch,
        lease: &str,
        by: &Actor,
    ) -> Result<OpenSwitch> {
        let backfill = self.backfill_mut(id)?;
        backfill.change_stage(|stage| (stage.switch, stage.refusal) = (Some(direction), None));
        let (held, switched) = (backfill.at(Phase::Succeeded), backfill.judged(Verdict::Differs));
        let began = self.next_revision();
        let job = format!("{direction} backfill {id}");
        let mut run = self.new_outside_run(
            OutsideSource::Stage,
            format!("{job} at {}", began.number()),
            job,
            &by.name,
        );
        run.holds =
            held.iter().map(|(asset, set)| Hold::new(self.graph(), asset, Some(set))).collect();
        // Its lease says whether it is alive, so it is never given up for being silent.
        (run.state, run.timing.began, run.expires_at) =
            (OutsideState::Running, began, UnixMillis(i64::MAX));
        let switch = OpenSwitch {
            run: run.id,
            backfill: id,
            direction,
            began,
            lease: lease.to_owned(),
            by: by.name.to_string(),
        };
        run.events = serde_json::json!(switch);
        self.put_outside_run(run);
        self.changes.facts.extend(self.statuses.doubt(&switched, began, true));
        Ok(switch)
    }

    /// Makes the holder of `lease` the one that carries out a switch whose process is gone.
    pub fn take_over_switch(&mut self, switch: &mut OpenSwitch, lease: &str) {
        lease.clone_into(&mut switch.lease);
        if let Some(run) = self.outside_runs.get(&switch.run).cloned() {
            self.put_outside_run(OutsideRun { events: serde_json::json!(switch), ..run });
        }
    }

    /// Ends a switch that has left the live data as it was, apart from `in_doubt`, which nobody can vouch for.
    pub fn abandon_switch(
        &mut self,
        switch: &OpenSwitch,
        refusal: &str,
        in_doubt: &AssetSets,
        by: &Actor,
    ) -> Result<()> {
        let unharmed =
            self.backfill_mut(switch.backfill)?.judged(Verdict::Differs).difference(in_doubt);
        self.changes.facts.extend(self.statuses.doubt(&unharmed, switch.began, false));
        self.end_switch(switch, Some(refusal));
        self.note_refusal(switch.backfill, switch.direction, refusal, by)
    }

    /// Keeps the reason why a switch did not happen, for the backfill's page.
    pub fn note_refusal(
        &mut self,
        id: BackfillId,
        direction: Switch,
        refusal: &str,
        by: &Actor,
    ) -> Result<()> {
        self.backfill_mut(id)?
            .change_stage(|stage| (stage.switch, stage.refusal) = (None, Some(refusal.to_owned())));
        self.log_event(by, "refuse", Some(id), format!("{direction} it was refused: {refusal}"));
        Ok(())
    }

    /// Notes partitions that have to be staged again. If their live data `was_overwritten`, they will then be a change
    /// even if they come out the same as it.
    pub fn spoil(
        &mut self,
        id: BackfillId,
        spoiled: &AssetSets,
        was_overwritten: bool,
    ) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        for work in &mut backfill.asset_work {
            let Some(set) = work.asset.map(|asset| spoiled.get(asset)) else { continue };
            work.judge(set, Verdict::Spoiled, true);
            if was_overwritten {
                work.judge(set, Verdict::Overwritten, true);
            }
        }
        backfill.is_unsaved = true;
        Ok(())
    }

    /// Records that the staged data is live. Returns what the facts were, for an undo, and the revision of the new ones.
    /// `edits` has when the code or the dependencies of each asset were last edited.
    pub fn finish_publishing(
        &mut self,
        switch: &OpenSwitch,
        staged: &[StagedPartition],
        edits: &[(AssetId, Revision)],
        by: &Actor,
    ) -> Result<(Vec<ReplacedFact>, Revision)> {
        let (id, clock, kept_until) = (switch.backfill, self.clock, self.end_of_keeping());
        let revision = self.record_switch(switch, by)?;
        let (backfill, statuses) = (&self.backfills[&id], &self.statuses);
        let (mut replaced, mut builds) = (Vec::new(), Vec::new());
        for StagedPartition { work_index, partition, build } in staged {
            let (work, partition) = (&backfill.asset_work[*work_index], *partition);
            let Some(asset) = work.asset else { continue };
            let (fact, was_stale) =
                (statuses.fact(asset, partition), statuses.of(asset).stale.contains(partition));
            replaced.push(ReplacedFact { asset, partition, fact, was_stale });
            let is_change = work.judged(Verdict::Changes).contains(partition)
                && !backfill.launch_record.options.keep_downstream;
            builds.push(PublishedBuild {
                asset,
                partition,
                data_version: build.data_version.clone(),
                content: if build.is_empty { Content::Empty } else { Content::Data },
                build: Build {
                    began: build.began,
                    ended: revision,
                    began_at: build.began_at,
                    definition: build.definition,
                    params: Some(work.params_hash),
                    keep_downstream: !is_change,
                },
            });
        }
        let (published, catalog) = (backfill.at(Phase::Succeeded), self.graph().catalog.clone());
        self.changes.facts.extend(self.statuses.record_publication(&builds));
        for &(reader, edited) in edits {
            for edge in catalog.staling_inputs(reader) {
                let doubts = self.statuses.doubt_order_of_builds(
                    [edge.upstream, reader],
                    published.get(reader),
                    edited,
                );
                self.statuses.apply(&doubts);
                self.changes.facts.extend(doubts);
            }
        }

        let backfill = self.backfill_mut(id)?;
        backfill.set_state(BackfillState::Succeeded);
        backfill.progress.ended_at = Some(clock);
        let publication = Publication { at: clock, began: switch.began, revision };
        backfill.change_stage(|stage| {
            (stage.publication, stage.kept_until) = (Some(publication), Some(kept_until))
        });
        self.notify_webhooks(id, WebhookEvent::Published);
        self.log_event(super::ENGINE, "end", Some(id), "it succeeded".to_owned());
        self.notify_webhooks(id, WebhookEvent::Succeeded);
        Ok((replaced, revision))
    }

    /// Records that the replaced data is back. `edited` has the assets that have been edited since the publish.
    pub fn finish_undoing(
        &mut self,
        switch: &OpenSwitch,
        replaced: &[ReplacedFact],
        edited: &[AssetId],
        by: &Actor,
    ) -> Result<()> {
        let (id, clock) = (switch.backfill, self.clock);
        let revision = self.record_switch(switch, by)?;
        let backfill = self.backfill_mut(id)?;
        backfill
            .change_stage(|stage| (stage.undone_at, stage.kept_until) = (Some(clock), Some(clock)));
        let swapped = &backfill.judged(Verdict::Differs);
        if let Some(Publication { began: away_since, revision: published, .. }) =
            backfill.stage_record()?.publication
        {
            let undo = Undo { away_since, published, revision, swapped, edited };
            self.changes.facts.extend(self.statuses.record_undo(replaced, &undo));
        }
        self.notify_webhooks(id, WebhookEvent::Undone);
        Ok(())
    }

    /// Ends a switch that has succeeded, and enters it in the audit trail and the histories. Returns its revision.
    fn record_switch(&mut self, switch: &OpenSwitch, by: &Actor) -> Result<Revision> {
        let backfill = self.backfill_mut(switch.backfill)?;
        backfill.change_stage(|stage| stage.switch = None);
        let (built, switched) = (backfill.at(Phase::Succeeded), backfill.judged(Verdict::Differs));
        self.changes.facts.extend(self.statuses.doubt(&switched, switch.began, false));
        self.end_switch(switch, None);
        let changed = words::count(switched.len(), "changed partition");
        let (action, detail) = match switch.direction {
            Switch::Publishing => ("publish", format!("published it, with {changed}")),
            Switch::Undoing => ("undo", format!("undid it, with {changed}")),
        };
        self.log_event(by, action, Some(switch.backfill), detail);
        let reason = Some(format!("backfill {}", switch.backfill));
        let marking = Marking { reason, ..Marking::of(MarkKind::Switched(switch.direction)) };
        self.changes.marks.push(RecordedMark {
            revision: self.revision,
            marking,
            partitions: built,
        });
        Ok(self.revision)
    }

    fn end_switch(&mut self, switch: &OpenSwitch, error: Option<&str>) {
        // The switch of a backfill that built nothing holds nothing, and so is only among the changes.
        let run = self.outside_runs.get(&switch.run).or(self.changes.outside_runs.get(&switch.run));
        if let Some(run) = run.cloned() {
            let state =
                if error.is_some() { OutsideState::Failed } else { OutsideState::Succeeded };
            self.put_outside_run(OutsideRun {
                state,
                error: error.map(str::to_owned),
                ended_at: Some(self.clock),
                ..run
            });
        }
    }
}

impl OutsideRun {
    pub fn as_switch(&self) -> Option<OpenSwitch> {
        serde_json::from_value(
            Some(&self.events).filter(|_| self.source == OutsideSource::Stage)?.clone(),
        )
        .ok()
    }
}
