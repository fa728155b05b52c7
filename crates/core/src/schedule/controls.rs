//! What people do to backfills: launch, cancel, pause, resume, retry and tune.

use std::collections::HashMap;

use infill_wire::{
    BackfillId, BackfillState, Error, Pause, Result, RetryRequest, Status, Tuning, words,
};

use super::backfill::Launched;
use super::{Actor, Backfill, Board, Code, Origin, Part, Planned, Stage, Standing};
use crate::catalog::{AssetId, AssetSets, Direction, match_names};
use crate::partition::PartitionSet;
use crate::partition::selection::{
    Target, {self},
};
use crate::plan::{
    Plan, Usage, {self},
};
use crate::time::UnixSeconds;

impl Board {
    pub fn launch(
        &mut self,
        plan: &Plan,
        usage: &HashMap<AssetId, Usage>,
        request_hash: String,
        by: &Actor,
    ) -> Result<BackfillId> {
        let graph = &self.statuses.graph;
        let (mut planned, mut parts) = (Vec::new(), Vec::new());
        for (id, set) in plan.scope.planned.iter() {
            let asset = graph.asset(id);
            let trial = plan.trial.as_ref().map(|trial| asset.space.store_all(trial.work.get(id)));
            let stored = Planned {
                calendar: asset.spec.time.as_ref().map(|time| time.calendar.stored()),
                has_keys: asset.space.keys.is_some(),
                partitions: asset.space.store_all(set),
                forced: asset.space.store_all(plan.scope.forced.get(id)),
                trial: trial.unwrap_or_default(),
                batch: plan.batching[&id].size,
                params: plan.params(graph, id),
                earlier_usage: usage.get(&id).copied().unwrap_or_default(),
            };
            parts.push(Part::new(
                &graph.catalog,
                &asset.spec.name,
                &stored,
                Code::of(asset),
                Usage::default(),
            )?);
            planned.push(stored);
        }
        let left_out = plan.trial.iter().flat_map(|trial| &trial.left_out);
        let origin = Origin {
            assets: parts.iter().map(|part| part.name.clone()).collect(),
            partitions: plan.request.partitions.trim().to_owned(),
            params: plan.request.params.clone(),
            ignore_upstream: plan.request.ignore_upstream,
            keep_downstream: plan.request.keep_downstream,
            full_refresh: plan.request.full_refresh,
            untried: left_out.map(|asset| graph.asset(*asset).spec.name.clone()).collect(),
            created_by: by.name.to_string(),
            created_at: self.clock,
        };
        let standing = Standing {
            settings: plan.settings.clone(),
            in_trial: plan.trial.is_some(),
            last_turn: self.revision,
            ..Standing::default()
        };
        let id = self.last_backfill.next();
        let names = words::shorten(&origin.assets.join(", "), 200);
        let mut backfill =
            Backfill::new(graph, id, BackfillState::Running, origin, standing, parts);
        backfill.assign_all(&plan.work, Stage::Pending);
        backfill.assign_all(&plan.blocked, Stage::Blocked);
        let (digest, idempotency_key) = (plan.digest.clone(), plan.request.idempotency_key.clone());
        backfill.launch = Some(Launched { planned, digest, request_hash, idempotency_key });

        let total = words::count(backfill.counts().total, "partition");
        self.last_backfill = id;
        self.backfills.insert(id, backfill);
        let options = words::shorten(&plan.request.options().join(" "), 1000);
        let options = if options.is_empty() { options } else { format!(" with {options}") };
        self.log_event(by, "launch", Some(id), format!("launched {total} of {names}{options}"));
        self.review(id);
        Ok(id)
    }

    pub fn cancel(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        if !matches!(backfill.state, BackfillState::Running | BackfillState::Paused) {
            return Ok(());
        }
        for part in 0..backfill.parts.len() {
            backfill.assign(part, &backfill.parts[part].queued(), Stage::Cancelled);
        }
        backfill.set_state(BackfillState::Cancelling);
        self.log_event(by, "cancel", Some(id), "cancelled it".to_owned());
        self.review(id);
        Ok(())
    }

    /// Runs in flight go on to their end.
    pub fn pause(&mut self, id: BackfillId, pause: Pause, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        if backfill.state == BackfillState::Running {
            backfill.set_state(BackfillState::Paused);
            backfill.standing.pause = Some(pause.clone());
            self.log_event(by, "pause", Some(id), pause.message);
        }
        Ok(())
    }

    pub fn resume(&mut self, id: BackfillId, by: &Actor) -> Result<()> {
        let backfill = self.backfill_mut(id)?;
        match backfill.state {
            BackfillState::Running | BackfillState::Succeeded => return Ok(()),
            BackfillState::Paused => {}
            state => {
                return Err(Error::invalid(format!(
                    "backfill {id} is {state}, not paused; `infill retry {id}` takes up what is unfinished"
                )));
            }
        }
        // Resuming from some other pause must not wave a trial through.
        if backfill.trial_is_over() {
            backfill.standing.in_trial = false;
        }
        self.log_event(by, "resume", Some(id), "resumed it".to_owned());
        self.reopen(id)
    }

    /// Needs the facts of the backfill's assets.
    pub fn retry(&mut self, id: BackfillId, request: &RetryRequest, by: &Actor) -> Result<()> {
        let Self { backfills, statuses, .. } = self;
        let backfill = backfills.get_mut(&id).ok_or_else(|| unknown(id))?;
        let chosen = backfill.choose_for_retry(request, statuses.graph.now)?;
        let attached = chosen
            .iter()
            .filter_map(|(part, set)| Some((backfill.parts[*part].asset?, set.clone())));
        let blocked = backfill.at(Stage::Blocked);
        let freed = statuses.graph.spread(attached.collect(), Direction::Down, |edge, set| {
            set.intersection(blocked.get(edge.downstream))
        });
        let queued_before = backfill.counts().pending;
        for (part, set) in chosen {
            backfill.parts[part].forgive(&set);
            backfill.assign(part, &set, Stage::Pending);
        }
        backfill.assign_all(&freed, Stage::Pending);
        let requeued = backfill.counts().pending - queued_before;
        if requeued == 0
            && !matches!(backfill.state, BackfillState::Paused | BackfillState::Cancelling)
        {
            return Ok(());
        }
        if !backfill.origin.ignore_upstream {
            // What is fresh by now will be skipped, so its inputs do not matter.
            let todo = backfill.unfinished();
            let needs_run = todo.map(|asset, set| {
                let forced = backfill.part_of(asset).map(|part| set.intersection(&part.forced));
                set.difference(&statuses.having(asset, Status::Materialized, set))
                    .union(&forced.unwrap_or_default())
            });
            let work: AssetSets = statuses
                .spread_staleness(needs_run, |asset, set| set.intersection(todo.get(asset)));
            let holes = plan::blocked_in(statuses, &work, backfill.origin.keep_downstream);
            backfill.block_from(&statuses.graph, holes);
        }
        self.log_event(
            by,
            "retry",
            Some(id),
            format!("retried {}", words::count(requeued, "partition")),
        );
        self.reopen(id)
    }

    pub fn tune(&mut self, id: BackfillId, tuning: &Tuning, by: &Actor) -> Result<()> {
        let backfill = self.backfills.get_mut(&id).ok_or_else(|| unknown(id))?;
        let settings = backfill.standing.settings.tuned(tuning)?;
        if settings == backfill.standing.settings {
            return Ok(());
        }
        if settings.newest_first && !backfill.standing.settings.newest_first {
            plan::check_newest_first(&self.statuses.graph, backfill.unfinished())?;
        }
        let [before, after] =
            [&backfill.standing.settings, &settings].map(|it| serde_json::json!(it));
        let changed =
            after.as_object().into_iter().flatten().filter(|(name, value)| before[name] != **value);
        let changed: Vec<String> =
            changed.map(|(name, value)| format!("{name} to {value}")).collect();
        backfill.standing.settings = settings;
        backfill.is_unsaved = true;
        self.log_event(by, "set", Some(id), format!("set {}", changed.join(", ")));
        self.review(id);
        Ok(())
    }

    /// Sets it running with the code as it is now.
    fn reopen(&mut self, id: BackfillId) -> Result<()> {
        let backfill = self.backfills.get_mut(&id).ok_or_else(|| unknown(id))?;
        for part in &mut backfill.parts {
            let current = part.asset.map(|asset| Code::of(self.statuses.graph.asset(asset)));
            if let Some(code) = current.filter(|code| *code != part.code) {
                part.code = code;
                part.is_unsaved = true;
            }
        }
        backfill.set_state(BackfillState::Running);
        backfill.standing.failures_in_a_row = 0;
        backfill.standing.ended_at = None;
        self.review(id);
        Ok(())
    }

    fn backfill_mut(&mut self, id: BackfillId) -> Result<&mut Backfill> {
        self.backfills.get_mut(&id).ok_or_else(|| unknown(id))
    }
}

pub fn unknown(id: BackfillId) -> Error {
    Error::not_found(format!("there is no backfill {id}; `infill backfills` lists them"))
}

impl Backfill {
    pub(super) fn set_state(&mut self, state: BackfillState) {
        self.state = state;
        self.standing.pause = None;
        self.is_unsaved = true;
    }

    /// The failed, blocked and cancelled partitions that `request` picks, by part.
    fn choose_for_retry(
        &self,
        request: &RetryRequest,
        now: UnixSeconds,
    ) -> Result<Vec<(usize, PartitionSet)>> {
        let names: Vec<&str> = self.parts.iter().map(|part| &*part.name).collect();
        let mut parts: Vec<usize> =
            if request.assets.is_empty() { (0..names.len()).collect() } else { Vec::new() };
        for pattern in &request.assets {
            parts.extend(
                match_names(pattern, &names)
                    .map_err(|error| error.at(format!("in backfill {}", self.id)))?,
            );
        }
        let targets: Vec<Target> = parts
            .iter()
            .map(|part| Target { name: names[*part], space: &self.parts[*part].space })
            .collect();
        let is_narrowed = !request.partitions.trim().is_empty();
        let selected = selection::select(&request.partitions, &targets, now)?.0;
        let undone = |(index, selected): (usize, PartitionSet)| {
            let part = &self.parts[index];
            let undone = part
                .at(Stage::Failed)
                .union(part.at(Stage::Blocked))
                .union(part.at(Stage::Cancelled));
            (index, if is_narrowed { undone.intersection(&selected) } else { undone })
        };
        Ok(parts.into_iter().zip(selected).map(undone).collect())
    }
}

impl Part {
    /// Gives partitions their automatic retries back.
    fn forgive(&mut self, set: &PartitionSet) {
        let tried: Vec<_> =
            self.tries.within(set).map(|(span, tries)| (span, tries.attempts)).collect();
        for (span, attempts) in tried {
            self.tries.insert(&span, super::part::Tries { attempts, ..Default::default() });
        }
    }
}
